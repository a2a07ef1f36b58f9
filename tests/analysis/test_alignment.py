import numpy as np
import pytest

from fastw2v import KeyedVectors, Word2Vec
from fastw2v.analysis.alignment import align_vectors, rank_changed_words

KEYS = [f"w{i}" for i in range(400)]
VALUES = np.random.default_rng(0).normal(size=(400, 20))


def create_run(values, seed, noise=0.0):
    """Returns a rotated, noisy copy of `values`, with its rows in another order."""
    random = np.random.default_rng(seed)
    rotation = np.linalg.qr(random.normal(size=(20, 20)))[0]
    order = random.permutation(len(values))
    rows = (values + noise * random.normal(size=values.shape)) @ rotation
    return KeyedVectors.from_arrays(np.array(KEYS)[order], rows[order], {"count": order})


def test_alignment_recovers_rotation_for_unshared_keys():
    source = create_run(VALUES, 1)
    original = source.vectors.copy()
    target = KeyedVectors.from_arrays(KEYS[:100], VALUES[:100])
    aligned = align_vectors(source, target)
    np.testing.assert_allclose(aligned[KEYS], VALUES, atol=1e-4)
    np.testing.assert_array_equal(source.vectors, original)
    assert aligned.get_vecattr("w7", "count") == 7


def test_alignment_fits_only_given_keys():
    target = KeyedVectors.from_arrays(KEYS, np.concatenate([VALUES[:50], -VALUES[50:]]))
    aligned = align_vectors(create_run(VALUES, 1), target, KEYS[:50])
    np.testing.assert_allclose(aligned[KEYS], VALUES, atol=1e-4)


def test_seeds_separate_planted_changes_from_unstable_words():
    changed = VALUES.copy()
    changed[:10] += 0.6 * np.random.default_rng(9).normal(size=(10, 20))
    noise = np.where(np.arange(400) >= 360, 1.0, 0.1)[:, None]
    before = [create_run(VALUES, seed, noise) for seed in (1, 2, 3)]
    after = [create_run(changed, seed, noise) for seed in (4, 5, 6)]
    single = rank_changed_words(before[0], after[0], 10)
    assert {change.word for change in single} <= set(KEYS[360:])
    assert all(change.noise is None and change.score == change.distance for change in single)
    assert {change.word for change in rank_changed_words(before, after, 10)} == set(KEYS[:10])
    frequent = rank_changed_words(before, after, min_count=5)
    assert len(frequent) == 395
    assert {change.word for change in frequent[:5]} == set(KEYS[5:10])


def test_words_that_switch_topic_rank_first():
    random = np.random.default_rng(0)
    documents = random.integers(20, size=(3000, 1)) * 10 + random.integers(10, size=(3000, 12))
    swapped = np.where(documents == 3, 117, np.where(documents == 117, 3, documents))
    before, after = (
        [Word2Vec(corpus, vector_size=24, sample=0, seed=seed) for seed in (1, 2)]
        for corpus in (documents[:1500], swapped[1500:])
    )
    assert {change.word for change in rank_changed_words(before, after, 2)} == {3, 117}


@pytest.mark.parametrize("function", [align_vectors, rank_changed_words])
def test_incomparable_vectors_are_rejected(function):
    vectors = create_run(VALUES, 1)
    with pytest.raises(ValueError, match="no key in common"):
        function(vectors, KeyedVectors.from_arrays(range(400), VALUES))
    with pytest.raises(ValueError, match="vector_size must be equal in all runs, got 20 and 5"):
        function(vectors, KeyedVectors.from_arrays(KEYS, VALUES[:, :5]))
    with pytest.raises(ValueError, match="not finite"):
        function(vectors, KeyedVectors.from_arrays(KEYS, VALUES * np.nan))
    with pytest.raises(TypeError, match="target must be a KeyedVectors or a model, got str"):
        function(vectors, "vectors.txt")
    with pytest.warns(UserWarning, match="3 shared keys do not determine"):
        function(vectors, KeyedVectors.from_arrays(KEYS[:3], VALUES[:3]))


def test_min_count_rejects_placeholder_counts(tmp_path):
    values = np.random.default_rng(0).normal(size=(9, 3))
    KeyedVectors.from_arrays(list("abcdefghi"), values).save_word2vec_format(tmp_path / "v.txt")
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "v.txt")
    with pytest.raises(ValueError, match="needs the attribute 'count'"):
        rank_changed_words(loaded, loaded, min_count=5)
