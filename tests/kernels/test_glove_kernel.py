import threading

import numpy as np
import pytest

from fastw2v._native.glove import GloVeKernel, TileQueue
from fastw2v.counts.tiles import RECORD
from fastw2v.parameters.glove_weights import GloVeWeights

SETTINGS = {"learning_rate": 0.05, "x_max": 10, "exponent": 0.75, "clip": 100}
MAX_CURSORS = 256
MASK = 2**64 - 1


def draw_random(seed, index):
    """SplitMix64, as in csrc/random.h."""
    bits = (seed + (index + 1) * 0x9E3779B97F4A7C15) & MASK
    bits = ((bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9) & MASK
    bits = ((bits ^ (bits >> 27)) * 0x94D049BB133111EB) & MASK
    return bits ^ (bits >> 31)


def compute_record_order(record_count, queue_seed):
    seed = draw_random(draw_random(queue_seed, 0) ^ MASK, 0)
    length = -(-record_count // MAX_CURSORS)
    cursors = []
    for index, start in enumerate(range(0, record_count, length)):
        phase_bits, slot_bits = divmod(draw_random(seed, index), 2**32)
        slot = slot_bits * (index + 1) >> 32
        cursors.append((start, phase_bits * length >> 32))
        cursors[slot], cursors[-1] = cursors[-1], cursors[slot]
    order = (start + (phase + step) % length for step in range(length) for start, phase in cursors)
    return [index for index in order if index < record_count]


def train_reference(words, contexts, records, locks, learning_rate, x_max, exponent, clip):
    """Sequential AdaGrad on (id_count, 2, size + 1) float64 parameters. Returns the cost."""
    cost = 0
    for column, row, count in records.tolist():
        word = words[row, 0].copy()
        context = contexts[column, 0].copy()
        error = word[:-1] @ context[:-1] + word[-1] + context[-1] - np.log(count)
        weight = min(1, (count / x_max) ** exponent)
        weighted_error = weight * error
        curvature = context**2 / np.sqrt(words[row, 1]) + word**2 / np.sqrt(contexts[column, 1])
        gain = learning_rate * weight * curvature[:-1].sum()
        damping = np.clip(gain, 1, 4) if abs(weighted_error) > 2 else 1
        cost += weighted_error * error / 2
        for (values, sums), other in (
            (words[row], context[:-1] * locks[0][0, row]),
            (contexts[column], word[:-1] * locks[1][0, column]),
        ):
            vector_step = learning_rate * np.clip(weighted_error * other / damping, -clip, clip)
            step = np.concatenate([vector_step, [weighted_error]])
            values -= step / np.sqrt(sums)
            sums += step**2
    return cost


def copy_parameters(weights):
    parts = weights.words, weights.contexts
    return [part.get_parameters(np.arange(40)).astype(float) for part in parts]


def create_kernel(isa, size, tile, settings=SETTINGS, locks=(None, None), edges=(0, 2**16)):
    weights = GloVeWeights((40, 40), size, seed=size)
    axes = []
    for part, part_locks in zip((weights.words, weights.contexts), locks, strict=True):
        part.rows[:, :, 0] *= 3 * size**0.75
        axes.append((part.rows, part.biases, part_locks, np.array(edges)))
    kernel = GloVeKernel(
        isa=isa,
        size=size,
        words=axes[0],
        contexts=axes[1],
        records=tile.view(np.uint64),
        piece_offsets=np.array([[0, len(tile)]]),
        first_pieces=np.array([0, 1]),
        cost_quantum=2**-40,
        **settings,
    )
    return kernel, weights


def train_tile(kernel, seed=0):
    return TileQueue(kernel, np.zeros((1, 3), np.int64), seed=seed).train(1)[1]


def create_tile(record_count, row_count=40, column_count=40):
    random = np.random.default_rng(0)
    indices = np.sort(random.choice(row_count * column_count, record_count, replace=False))
    tile = np.zeros(record_count, RECORD)
    tile["row"], tile["column"] = np.divmod(indices, column_count)
    tile["value"] = np.exp(random.uniform(-3, 5, record_count))
    return tile


@pytest.mark.parametrize(("clip", "is_locked"), [(100, False), (0.05, False), (100, True)])
@pytest.mark.parametrize(
    ("size", "tile_shape"),
    [
        *[(1, (1,)), (7, (30,)), (50, (777,)), (100, (256,)), (300, (9,))],
        *[(20, (40, 1, 40)), (20, (40, 40, 1)), (20, (9, 3, 3))],  # Rows or columns repeat.
    ],
)
def test_tile_matches_sequential_reference(isa, size, tile_shape, clip, is_locked):
    settings = {**SETTINGS, "clip": clip}
    tile = create_tile(*tile_shape)
    factors = np.float32([0, 0.5, 1] if is_locked else [1])
    locks = np.random.default_rng(0).choice(factors, (2, 1, 40))
    kernel, weights = create_kernel(isa, size, tile, settings, locks if is_locked else (None, None))
    expected = copy_parameters(weights)
    ordered = tile[compute_record_order(len(tile), 11)]
    expected_cost = train_reference(*expected, ordered, locks, **settings)
    assert train_tile(kernel, 11) == pytest.approx(expected_cost, rel=1e-3)
    np.testing.assert_allclose(copy_parameters(weights), expected, rtol=2e-3, atol=2e-3)


def test_overshooting_step_is_damped(isa):
    kernel, weights = create_kernel(isa, 4, np.array([(0, 0, np.exp(27))], RECORD))
    for part in weights.words, weights.contexts:
        part.rows[0, 0, 0, :4] = 3  # The dot product is 36, and the gain is 3.6.
    train_tile(kernel)
    dot = weights.words.rows[0, 0, 0] @ weights.contexts.rows[0, 0, 0]
    assert dot == pytest.approx(27, abs=1)


@pytest.mark.parametrize("count", [1e-6, 0.3, 4, 500, 1e12])
def test_first_step_follows_numerical_gradient(isa, count):
    def compute_cost(point):
        error = point[:5] @ point[6:11] + point[5] + point[11] - np.log(count)
        return min(1, (count / 10) ** 0.75) * error**2 / 2

    def get_point():
        words, contexts = copy_parameters(weights)
        return np.concatenate([words[2, 0], contexts[3, 0]])

    kernel, weights = create_kernel(isa, 5, np.array([(3, 2, count)], RECORD))
    start = get_point()
    gradient = [
        (compute_cost(start + delta) - compute_cost(start - delta)) / 2e-6
        for delta in 1e-6 * np.eye(12)
    ]
    assert train_tile(kernel) == pytest.approx(compute_cost(start), rel=1e-4)
    rates = ([0.05] * 5 + [1]) * 2
    np.testing.assert_allclose((start - get_point()) / rates, gradient, 1e-3, 1e-5)


@pytest.mark.parametrize("record", [(40, 0, 1), (0, 40, 1)])
def test_record_outside_band_raises(record):
    kernel, _ = create_kernel("baseline", 5, np.array([record], RECORD))
    with pytest.raises(ValueError, match="inside their bands"):
        train_tile(kernel)


@pytest.mark.parametrize("pass_count", [1, 3, 7])
@pytest.mark.parametrize("edges", [(0, 2**16), (0, 3, 3, 17, 2**16)])
def test_passes_and_blocks_train_each_record_once_on_any_threads(pass_count, edges):
    tile = create_tile(1234)
    visits = np.array([(0, 0, index) for index in range(pass_count)])

    def train(thread_count):
        kernel, weights = create_kernel("baseline", 8, tile, edges=edges)
        queue = TileQueue(kernel, visits, seed=1, pass_count=pass_count, interleaved_visits=1)
        results = []
        threads = [
            threading.Thread(target=lambda: results.append(queue.train(1000)))
            for _ in range(thread_count)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return np.sum(results, axis=0).tolist(), np.array(copy_parameters(weights)).tobytes()

    expected = train(1)
    assert expected[0][0] == len(tile)
    assert train(5) == expected


@pytest.mark.parametrize("value", [np.nan, -2e6])
def test_queue_reports_invalid_weight_of_untrained_row(value):
    kernel, weights = create_kernel("baseline", 5, np.array([(0, 0, 1)], RECORD))
    queue = TileQueue(kernel, np.zeros((2, 3), np.int64), seed=0, max_weight=1e6)
    weights.contexts.rows[0, 39, 0, 4] = value
    queue.train(1)
    assert (queue.is_exhausted, queue.has_invalid_weight) == (False, False)
    queue.train(1)
    assert (queue.is_exhausted, queue.has_invalid_weight) == (True, True)
