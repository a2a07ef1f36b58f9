import numpy as np
import pytest

from fastw2v._native.replica import Replica


def test_replica_exchanges_only_deltas_and_keeps_later_updates(isa):
    initial = np.random.default_rng(0).normal(size=(2, 3, 21)).astype(np.float32)
    contiguous = initial[0].copy()
    strided = np.pad(initial[1], ((0, 0), (0, 11)))[:, :21]
    replica = Replica(isa, [contiguous, strided])
    rows = np.array([0, 2, 4])
    contiguous[2] += 1
    strided[1] -= 2
    sent, merged = np.empty((2, 3, 21), np.float32)
    is_changed = replica.collect_deltas(rows, sent)
    assert is_changed.view(np.uint8).tolist() == [0, 1, 1]
    np.testing.assert_allclose(sent[:2], [[1] * 21, [-2] * 21], atol=1e-5)

    contiguous[2] += 10
    remote_deltas = np.full((3, 21), [[3], [1], [-2]], np.float32)
    masks = np.array([is_changed, [True] * 3])
    replica.merge_deltas(merged, [sent[:2], remote_deltas], masks, np.float32([1, 0, 1]))
    replica.apply_deltas(rows, merged, is_changed, sent)
    np.testing.assert_allclose(contiguous - initial[0], [[3] * 21, [0] * 21, [12] * 21], atol=1e-5)
    np.testing.assert_allclose(strided[1] - initial[1, 1], -2, atol=1e-5)
    assert not strided.base[:, 21:].any()
    is_changed = replica.collect_deltas(np.arange(6), np.empty((6, 21), np.float32))
    assert np.flatnonzero(is_changed).tolist() == [2]
    with pytest.raises(ValueError, match=r"rows in \[0, 6\)"):
        replica.collect_deltas(np.array([6]), sent)
