from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from word2vec_reference import BATCHES_PER_ROUND, NULL_WORD, ReferenceTrainer

from fastw2v._native.matrix import padded_size
from fastw2v._native.sampling import HuffmanTree, Sampler
from fastw2v._native.word2vec import InputRows, Word2VecKernel
from fastw2v.backends.cpu.plan import Minibatch

# (negative, has_tree) and (skip_gram, cbow_mean)
LOSSES = {"negative": (5, False), "tree": (0, True), "both": (3, True)}
MODELS = {"skip-gram": (True, True), "cbow-mean": (False, True), "cbow-sum": (False, False)}
DOCUMENT_MODES = ["dbow", "dbow_words", "dm", "dm_sum", "dm_concat"]
MINIBATCHES = {
    "unshared": Minibatch(),
    "shared": Minibatch(64, 16, 3, 8, converged_word_count=3),
    "tight-limits": Minibatch(12, 8, 1, 8, 0.1, 0.05, 0.08),
}


def create_case(model, loss, size=20, word_count=40, lengths=(30, 0, 1, 70, 2, 45), **overrides):
    """Returns the kernel's settings, and weights of shape (3, word_count, size)."""
    random = np.random.default_rng(size)
    counts = random.integers(1, 100, word_count) ** 2
    id_count = word_count + 3
    keep_thresholds = random.choice([0, 2**30, 2**31, 2**31], id_count)
    rules = np.column_stack([random.integers(word_count, size=id_count), keep_thresholds])
    case = SimpleNamespace(
        ids=random.integers(id_count, size=sum(lengths), dtype=np.int32),
        offsets=np.cumsum([0, *lengths]),
        rules=rules.astype(np.uint32),
        noise=Sampler(counts),
        tree=HuffmanTree(counts) if LOSSES[loss][1] else None,
        negative=LOSSES[loss][0],
        skip_gram=MODELS[model][0],
        cbow_mean=MODELS[model][1],
        locks=None,
        rows_by_word=None,
        document_mode=None,
        tags_by_document=None,
        tag_locks=None,
        window=4,
        shrink_windows=True,
        minibatch=MINIBATCHES["shared"],
    )
    vars(case).update(overrides)
    weights = random.normal(scale=size**-0.25, size=(3, word_count, size))
    return case, weights.astype(np.float32).astype(np.float64)


def create_kernel(isa, case, weights, hot_row_count=0, **options):
    """Returns the kernel and views of its three matrices."""
    size = weights[1].shape[1]
    inputs = weights[0].astype(np.float32)
    outputs = np.pad(np.float32(weights[1:]), ((0, 0), (0, 0), (0, padded_size(size) - size)))
    arguments = {"word_outputs": outputs[0], "tree_outputs": outputs[1], **vars(case), **options}
    for name, lists_name in ("input_rows", "rows_by_word"), ("tag_rows", "tags_by_document"):
        if lists := arguments.pop(lists_name):
            arguments[name] = InputRows(np.cumsum([0, *map(len, lists)]), np.concatenate(lists))
    kernel = Word2VecKernel(
        instruction_set=isa, inputs=inputs, hot_row_counts=[hot_row_count] * 3, **arguments
    )
    return kernel, [inputs, *outputs[:, :, :size]]


def run_kernel(isa, case, weights, batch_starts, batch_length, *schedule, **options):
    kernel, matrices = create_kernel(isa, case, weights, **options)
    workspace = np.full(kernel.workspace_bytes, 255, np.uint8)  # NaN, if read before a write.
    _, loss, term_count = kernel.train_chunk(
        workspace, np.array(batch_starts), batch_length, BATCHES_PER_ROUND, *schedule
    )
    return matrices, loss, term_count


def assert_matches_reference(isa, case, weights, batch_length=100, hot_row_count=0):
    """Returns the largest change of a weight."""
    batch_starts = np.random.default_rng(0).permutation(range(0, len(case.ids), batch_length))
    chunk = (batch_starts.tolist(), batch_length, 7, 0.02, -0.01 / len(case.ids))
    initial_tags = np.random.default_rng(0).normal(scale=0.3, size=(9, weights[0].shape[1]))
    actual_tags = initial_tags.astype(np.float32)
    expected_tags = actual_tags.astype(float)
    options = {"hot_row_count": hot_row_count, "tag_inputs": actual_tags, "null_word": NULL_WORD}
    actual, loss, term_count = run_kernel(isa, case, weights, *chunk, **options)
    expected = [matrix.copy() for matrix in weights]
    reference = ReferenceTrainer(
        case, expected, hot_row_count if case.rows_by_word else 0, expected_tags
    )
    expected_loss, expected_term_count = reference.train_chunk(*chunk)
    assert term_count == expected_term_count
    assert loss == pytest.approx(expected_loss, rel=1e-3, abs=1e-3)
    for matrices in zip([*actual, actual_tags], [*expected, expected_tags], strict=True):
        np.testing.assert_allclose(*matrices, atol=1e-4, rtol=1e-4)
    if case.document_mode:
        return np.abs(actual_tags - initial_tags).max()
    return np.abs(np.vstack(actual) - np.vstack(weights)).max()


@pytest.mark.parametrize("minibatch", MINIBATCHES)
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("model", MODELS)
def test_each_mode_matches_reference(isa, model, loss, minibatch):
    case, weights = create_case(model, loss, minibatch=MINIBATCHES[minibatch])
    assert assert_matches_reference(isa, case, weights) > 0.02


@pytest.mark.parametrize("model", MODELS)
def test_blocks_without_repeated_rows_match_reference(isa, model):
    case, weights = create_case(model, "negative", 100, word_count=2000, lengths=(300, 200))
    assert assert_matches_reference(isa, case, weights, batch_length=1024) > 0.002


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("model", MODELS)
def test_locks_scale_each_input_delta(isa, model, loss):
    locks = np.resize(np.float32([1, 0, 0.25]), 40)
    case, weights = create_case(model, loss, locks=locks, window=12)
    assert_matches_reference(isa, case, weights, hot_row_count=5)


@pytest.mark.parametrize("size", [3, 20, 230])
@pytest.mark.parametrize(
    ("locks", "hot_word_count"),
    [(None, 0), (None, 9), (np.resize(np.float32([1, 0, 0.25]), 55), 0)],
)
@pytest.mark.parametrize("model", MODELS)
def test_inputs_of_several_rows_match_reference(isa, model, locks, hot_word_count, size):
    random = np.random.default_rng(0)
    rows_by_word = [[word, *sorted(random.integers(40, 55, word % 5))] for word in range(40)]
    case, weights = create_case(model, "both", size, rows_by_word=rows_by_word, locks=locks)
    inputs = np.vstack([weights[0], weights[1, :15]])
    assert assert_matches_reference(isa, case, [inputs, *weights[1:]], 30, hot_word_count) > 0.01


def create_document_case(mode, loss, size=10, **overrides):
    model = {"dbow": "skip-gram", "dbow_words": "skip-gram", "dm_sum": "cbow-sum"}.get(mode)
    case, weights = create_case(model or "cbow-mean", loss, size, **overrides)
    case.document_mode = mode.removesuffix("_sum")
    if mode != "dm_concat":
        return case, weights
    case.shrink_windows = False
    input_count = len((case.tags_by_document or [[0]])[0]) + 2 * case.window
    return case, [weights[0], *np.tile(weights[1:], input_count) / input_count]


@pytest.mark.parametrize(
    "tags_by_document",
    [None, [[8, 2], [0, 1], [3, 3], [2, 5], [6, 7], [8, 0]], [[4], [1], [], [2, 0, 7], [], [4, 3]]],
)
@pytest.mark.parametrize("minibatch", ["shared", "tight-limits"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("mode", DOCUMENT_MODES)
def test_document_modes_match_reference(isa, mode, loss, minibatch, tags_by_document):
    case, weights = create_document_case(
        mode, loss, tags_by_document=tags_by_document, minibatch=MINIBATCHES[minibatch]
    )
    case.tag_locks = np.resize(np.float32([1, 0, 0.25]), 9) if loss == "both" else None
    if mode == "dm_concat" and [] in (tags_by_document or []):
        with pytest.raises(ValueError, match="equally many tags"):
            assert_matches_reference(isa, case, weights)
    else:
        assert assert_matches_reference(isa, case, weights) > 0.001


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("mode", ["dbow", "dm", "dm_sum", "dm_concat"])
def test_inference_matches_reference_and_writes_only_its_vectors(isa, mode, loss):
    case, weights = create_document_case(
        mode, loss, minibatch=Minibatch(16), tags_by_document=[[0]]
    )
    vectors = np.zeros((6, 10), np.float32)
    kernel, matrices = create_kernel(
        isa, case, weights, tag_inputs=vectors[:1], null_word=NULL_WORD, is_inference=True
    )
    schedule = (3, 7, 0.05, -0.01)
    kernel.infer_documents(np.full(kernel.workspace_bytes, 255, np.uint8), vectors, 0, 6, *schedule)
    for matrix, initial in zip(matrices, weights, strict=True):
        np.testing.assert_array_equal(matrix, initial.astype(np.float32))
    expected = np.zeros((6, 10))
    for document, ids in enumerate(np.split(case.ids, case.offsets[1:-1])):
        single = SimpleNamespace(**vars(case) | {"ids": ids, "offsets": np.array([0, len(ids)])})
        ReferenceTrainer(single, weights, 0, expected[document:]).infer_document(*schedule)
    np.testing.assert_allclose(vectors, expected, atol=1e-4)
    assert np.abs(vectors).max() > 0.01


def test_each_window_radius_is_equally_frequent():
    case, weights = create_case("cbow-mean", "negative", lengths=(3000,), window=4)
    case.rules[:, 1] = 2**31
    kernel, _ = create_kernel("baseline", case, weights)
    workspace = np.empty(kernel.workspace_bytes, np.uint8)
    windows = np.vstack([kernel.sample_windows(workspace, 9, 1024, seed)[1] for seed in range(200)])
    frequencies = np.bincount(windows[:, 2] - windows[:, 1]) / len(windows)
    np.testing.assert_allclose(frequencies, [0, 0.25, 0.25, 0.25, 0.25], atol=0.03)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 7, 13, 100])
@pytest.mark.parametrize("model", MODELS)
def test_frozen_and_unused_rows_keep_their_bits(isa, model, size):
    case, weights = create_case(model, "both", size)
    case.rules[:, 0] -= case.rules[:, 0] % 2
    weights[0, 1::2] = np.nan  # A neighbor's lane would propagate it.
    weights[0, ::4] = -0.0
    initial_bits = weights[0].astype(np.float32).view(np.uint32)
    for locks in (None, np.resize(np.float32([0, 1, 1, 1]), 40)):
        case.locks = locks
        (inputs, *_), _, _ = run_kernel(isa, case, weights, [0], 148, 7, 0.02, 0)
        is_changed = (inputs.view(np.uint32) != initial_bits).any(axis=1)
        assert np.isfinite(inputs[::2]).all()
        assert not is_changed[1::2].any()
        assert is_changed[2::4].any()
        assert is_changed[::4].any() == (locks is None)


@settings(max_examples=40)
@given(
    model=st.sampled_from(list(MODELS)),
    loss=st.sampled_from(list(LOSSES)),
    size=st.sampled_from([1, 2, 3, 6, 8, 15, 16, 17, 33, 50, 64, 80, 96, 100, 128, 129, 300]),
    word_count=st.sampled_from([3, 8, 300]),
    window=st.sampled_from([1, 2, 7, 50]),
    negative=st.sampled_from([1, 2, 4, 6, 25, 110]),
    shrink_windows=st.booleans(),
    minibatch=st.sampled_from(list(MINIBATCHES.values())),
    batch_length=st.sampled_from([1, 7, 1024]),
    hot_row_count=st.sampled_from([0, 2]),
)
def test_any_shape_matches_reference(
    isa,
    model,
    loss,
    size,
    word_count,
    window,
    negative,
    shrink_windows,
    minibatch,
    batch_length,
    hot_row_count,
):
    case, weights = create_case(model, loss, size, word_count, (25, 0, 1, 12), window=window)
    case.shrink_windows = shrink_windows
    case.minibatch = minibatch
    case.negative = case.negative and negative
    assert_matches_reference(isa, case, weights / 4, batch_length, hot_row_count)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("model", MODELS)
def test_step_follows_loss_gradient(isa, model, loss):
    case, weights = create_case(model, loss, 3, 8, (5,), window=2, shrink_windows=False)
    case.rules[:, 1] = 2**31
    weights /= 2  # Keeps every margin above -6, where the gradient is exact.
    single_center = ([2], 1, 7)
    learning_rate = 5e-4
    epsilon = 1e-5
    gradient = np.zeros_like(weights)
    for index in np.ndindex(weights.shape):
        for direction in (1, -1):
            perturbed = weights.copy()
            perturbed[index] += direction * epsilon
            total_loss, _ = ReferenceTrainer(case, perturbed).train_chunk(*single_center, 0, 0)
            gradient[index] += direction * total_loss / (2 * epsilon)
    # word2vec scales the gradient of CBOW's four context rows.
    gradient[0] *= {"skip-gram": 1, "cbow-mean": 4, "cbow-sum": 1 / 4}[model]

    trained, _, _ = run_kernel(isa, case, weights, *single_center, learning_rate, 0)
    assert np.abs(gradient).max() > 0.1
    np.testing.assert_allclose((weights - trained) / learning_rate, gradient, atol=0.02)


@pytest.mark.parametrize(
    "overrides",
    [
        {"offsets": np.array([0, 200, 148])},
        {"offsets": np.array([0, 100])},
        {"rules": np.full((43, 2), 40, np.uint32)},
        {"noise": Sampler([1, 2])},
        {"tree": HuffmanTree([1, 2])},
        {"window": 0},
        {"locks": np.ones(39, np.float32)},
        {"word_outputs": np.zeros((40, 20), np.float32)},
        {"minibatch": Minibatch(max_block_size=17)},
        {"rows_by_word": [[40]] * 40},
        {"rows_by_word": [[-1]] * 40},
        {"rows_by_word": [[0], []] * 20},
    ],
)
def test_inconsistent_arguments_raise_value_error(overrides):
    with pytest.raises(ValueError, match="the kernel requires"):
        create_kernel("baseline", *create_case("skip-gram", "both", **overrides))
