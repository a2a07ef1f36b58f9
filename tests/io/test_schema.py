import collections
import copy
import datetime
import http
import pathlib
import pickle

import numpy as np
import pytest

from fastw2v.io.schema import Storable


class Sample(Storable):
    _KIND = "Sample"
    _SCHEMA_ATTRIBUTES = frozenset({"_values"})

    def __init__(self):
        self._values = np.arange(3)

    def _export_arrays(self):
        return {"values": self._values}

    def _import_arrays(self, arrays, version):
        self._values = arrays["values"]

    def _import_version_1_pickle(self, state):
        self._values = state["old_values"]


class DerivedSample(Sample):
    pass


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**80, float("inf"), "\ud800"],
        {"$tuple": 1, 2: (3, frozenset({4})), (5,): {b"6"}},
        collections.Counter("aab"),
        collections.OrderedDict(b=1, a=2),
        [pathlib.Path("a/b"), datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3)],
        {"matrix": np.eye(2, dtype=np.float16), "scalar": np.array(3), "empty": np.ones((0, 2))},
    ],
)
def test_user_attribute_round_trips(tmp_path, value):
    sample = Sample()
    sample.extra = value
    sample._save(tmp_path / "sample")
    for loaded in (Sample._load(tmp_path / "sample"), pickle.loads(pickle.dumps(sample))):
        np.testing.assert_equal(vars(loaded), vars(sample))
        assert type(loaded.extra) is type(value)


@pytest.mark.parametrize(
    "value", [len, collections.defaultdict(list), http.HTTPStatus.OK, np.array([None])]
)
def test_lossy_attribute_raises_unless_ignored(tmp_path, value):
    sample = Sample()
    sample.extra = value
    with pytest.raises(TypeError, match="'extra' cannot be saved"):
        sample._save(tmp_path / "sample")
    sample._save(tmp_path / "sample", ignore=["extra"])
    assert not hasattr(Sample._load(tmp_path / "sample"), "extra")


def test_subclass_and_reference_cycle_survive_pickle():
    sample = DerivedSample()
    sample.parent = sample
    for loaded in (pickle.loads(pickle.dumps(sample)), copy.deepcopy(sample)):
        assert type(loaded) is DerivedSample
        assert loaded.parent is loaded


def test_pickle_state_is_dispatched_by_version():
    sample = Sample()
    sample.__setstate__({"old_values": [5]})
    assert sample._values == [5]
    with pytest.raises(ValueError, match="upgrade fastw2v"):
        sample.__setstate__({"format_version": 99, "arrays": {}})
