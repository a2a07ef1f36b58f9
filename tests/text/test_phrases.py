import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import ENGLISH_CONNECTOR_WORDS, Corpus, FrozenPhrases, Phrases, Word2Vec
from fastw2v.cli import main

WORDS = st.sampled_from(["a", "b", "c", "d", "of", "the"])
SENTENCES = st.lists(st.lists(WORDS, max_size=12), min_size=1, max_size=12)
CITY = [f"{i} new york city {-i}".split() for i in range(1, 200)]


def score_by_count(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
    return (bigram_count * len_vocab + min_count) / (
        worda_count + 2 * wordb_count + corpus_word_count
    )


@pytest.mark.parametrize("connectors", [(), ("of", "the")])
@pytest.mark.parametrize(
    ("scoring", "threshold"), [("default", 0.3), ("npmi", 0.05), (score_by_count, 0.5)]
)
@given(first=SENTENCES, second=SENTENCES, min_count=st.integers(1, 2), workers=st.integers(1, 3))
def test_results_match_gensim(
    gensim_models, connectors, scoring, threshold, first, second, min_count, workers
):
    settings = {"scoring": scoring, "threshold": threshold, "connector_words": connectors}
    actual = Phrases(first, min_count, workers=workers, **settings)
    expected = gensim_models.Phrases(first, min_count, **settings)
    for model in (actual, expected):
        model.add_vocab(second)
    assert (actual.vocab, actual.corpus_word_count) == (expected.vocab, expected.corpus_word_count)
    assert actual.export_phrases() == pytest.approx(expected.export_phrases())
    assert actual.find_phrases(second) == pytest.approx(expected.find_phrases(second))
    joined = [expected[sentence] for sentence in first]
    assert (
        [actual[sentence] for sentence in first] == list(actual.freeze()[Corpus(first)]) == joined
    )


@given(SENTENCES, st.sampled_from([(), ("of",)]))
def test_repeated_passes_match_on_corpus_and_lists_with_npmi_in_range(text, connectors):
    for _ in range(3):
        phrases = Phrases(text, 1, -1, scoring="npmi", connector_words=connectors)
        joined = phrases[Corpus(text)]
        text = [phrases[sentence] for sentence in text]
        assert list(joined) == text
        assert joined.index_to_key == Corpus(text).index_to_key
        assert all(-1 <= score <= 1 for score in phrases.export_phrases().values())


def test_model_stores_phrases_of_every_pass(tmp_path):
    corpus = Corpus(CITY, lowercase=True)
    for _ in range(2):
        corpus = Phrases(corpus, threshold=1)[corpus]
    assert corpus[0] == ["1", "new_york_city", "-1"]
    Word2Vec(corpus, min_count=1).save(tmp_path / "m")
    settings = Word2Vec.load(tmp_path / "m").wv.text_settings
    assert settings.tokens("in New York City now") == ["in", "new_york_city", "now"]


def test_frozen_phrases_can_be_edited():
    frozen = Phrases(CITY, threshold=1).freeze()
    del frozen.phrasegrams["new_york"]
    frozen.phrasegrams["1_new"] = np.inf
    assert frozen[CITY[0]] == frozen[iter(CITY)][0] == ["1_new", "york_city", "-1"]


def test_save_and_pickle_round_trip(tmp_path):
    phrases = Phrases(CITY, threshold=1, connector_words=ENGLISH_CONNECTOR_WORDS, workers=3)
    phrases.save(tmp_path / "all")
    phrases.freeze().save(tmp_path / "frozen")
    stored = Path(__file__).parents[1] / "stored"
    for path in (tmp_path / "frozen", stored / "frozen-phrases-1.fw2v"):
        assert FrozenPhrases.load(path) == phrases.freeze()
    copies = [*map(Phrases.load, [tmp_path / "all", stored / "phrases-1.fw2v"])]
    for copy in (*copies, pickle.loads(pickle.dumps(phrases))):
        copy.add_vocab(CITY)
        assert copy.vocab == Phrases(CITY * 2).vocab
    with pytest.raises(TypeError, match="scoring function"):
        Phrases(CITY, scoring=score_by_count).save(tmp_path / "all")


def test_max_vocab_size_prunes_rarest_pairs():
    assert {"new_york", "york_city"} == {
        key for key in Phrases(CITY, max_vocab_size=50).vocab if "_" in key
    }


def test_counts_are_independent_of_worker_count(topic_walks):
    assert Phrases(topic_walks, workers=5).vocab == Phrases(topic_walks, workers=1).vocab


@pytest.mark.parametrize(
    "settings",
    [
        {"min_count": 0},
        {"threshold": 0},
        {"threshold": 2, "scoring": "npmi"},
        {"scoring": "pmi"},
        {"scoring": lambda a: 1},
        {"delimiter": b"_"},
        {"connector_words": "of"},
    ],
)
def test_error_names_invalid_setting(settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        Phrases(**settings)


def test_command_lists_and_joins_phrases(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("t").write_text("".join(f"{i} Bank of Japan, x{i}\n\n" for i in range(300)))
    flags = (
        "phrases t --tokenize --lowercase --no-punctuation --connector-words english --scoring npmi"
    )
    assert main([*flags.split(), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == [
        {"phrase": "bank_of_japan", "count": 300, "score": 1}
    ]
    assert main([*flags.split(), "-o", "out"]) == 0
    assert Path("out").read_text().startswith("0 bank_of_japan x0\n\n1 bank_of_japan x1\n")
    assert main([*flags.split(), "-o", "t"]) == 1


AMBIGUOUS_WORDS = st.sampled_from(["a", "b", "a_b", "b_a", "_", "of", "of_the", "7", 7, "é"])
AMBIGUOUS_SENTENCES = st.lists(st.lists(AMBIGUOUS_WORDS, max_size=8), min_size=1, max_size=8)


@given(AMBIGUOUS_SENTENCES, st.sampled_from(["_", "__", ""]), st.integers(1, 3))
def test_on_demand_lookups_match_bulk_results(text, delimiter, workers):
    connectors = ("of", "of_the") if delimiter else ()
    phrases = Phrases(
        text,
        1,
        0.2,
        delimiter=delimiter,
        scoring="npmi",
        connector_words=connectors,
        workers=workers,
    )
    phrases = pickle.loads(pickle.dumps(phrases))
    on_demand = [list(phrases.analyze_sentence(sentence)) for sentence in text]
    frozen = phrases.freeze()
    assert on_demand == [list(frozen.analyze_sentence(sentence)) for sentence in text]
    assert list(phrases[Corpus(text)]) == [frozen[sentence] for sentence in text]
    expected = phrases.vocab.copy()
    assert {key: phrases.vocab[key] for key in expected} == expected
    assert len(phrases.vocab) == len(expected)
    assert not any(key in phrases.vocab for key in ("absent", "a_absent", 7))


def test_lookup_after_small_update_scores_only_its_own_pairs():
    scored_counts = []

    def record_score(
        worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count
    ):
        scored_counts.append(bigram_count)
        return bigram_count

    phrases = Phrases(CITY, scoring=record_score)
    vocab = phrases.vocab
    assert len(list(vocab)) == len(phrases.vocab) == phrases.vocab_size
    phrases.add_vocab([["new", "york"]])
    assert phrases[["new", "york"]] == ["new_york"]
    assert scored_counts == [vocab["new_york"]] == [200]


def test_export_order_is_by_score_and_independent_of_worker_count():
    text = [[f"a{i}", f"b{i}"] for i in range(20)] * 9 + [["x", "y"]] * 10
    orders = [list(Phrases(text, threshold=1, workers=n).export_phrases()) for n in (1, 3)]
    assert orders == [["x_y", *(f"a{i}_b{i}" for i in range(20))]] * 2


@pytest.mark.parametrize("repeat_count", [1, 5000])
def test_find_phrases_omits_tokens_that_were_already_joined(repeat_count):
    text = [["new_york"], ["york", "city"]] * repeat_count
    assert list(Phrases(CITY, threshold=1).find_phrases(text)) == ["york_city"]


@pytest.mark.parametrize("is_frozen", [False, True])
def test_edits_and_user_attributes_survive_save_and_pickle(tmp_path, is_frozen):
    model = Phrases(CITY, threshold=1)
    edits = {"threshold": 0, "min_count": 2, "connector_words": {"of"}, "source": ("wiki", 17)}
    if is_frozen:
        model = model.freeze()
        edits["phrasegrams"] = {"1_new": np.inf, "new_york": -1.0}
    else:
        edits |= {"workers": 7, "scoring": "npmi", "delimiter": "+", "max_vocab_size": 999}
    for name, value in edits.items():
        setattr(model, name, value)
    model.save(tmp_path / "model")
    for loaded in (type(model).load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert {name: getattr(loaded, name) for name in edits} == edits
        assert loaded[CITY[0]] == model[CITY[0]]
    model.handle = object()
    with pytest.raises(TypeError, match="'handle'"):
        model.save(tmp_path / "model")


def test_pickle_keeps_scoring_function():
    assert pickle.loads(pickle.dumps(Phrases(scoring=score_by_count))).scoring is score_by_count


def test_stop_iteration_from_scoring_function_is_an_error():
    def stop(worda_count, wordb_count, bigram_count, len_vocab, min_count, corpus_word_count):
        raise StopIteration

    for text in (CITY[0], CITY):
        with pytest.raises(RuntimeError, match="StopIteration"):
            Phrases(CITY, scoring=stop)[text]


@pytest.mark.parametrize("text", ["new york", b"new", {"new": 1}, pd.DataFrame(CITY)])
def test_ambiguous_containers_raise_type_error(text):
    phrases = Phrases(CITY, threshold=1)
    for method in (phrases.__getitem__, phrases.analyze_sentence):
        with pytest.raises(TypeError, match="must be a list"):
            method(text)


def test_model_update_accepts_updated_phrases():
    phrases = Phrases(CITY, threshold=1)
    model = Word2Vec(phrases[CITY], vector_size=4, epochs=1, sample=0)
    update = [["san", "jose"]] * 30
    phrases.add_vocab(update)
    model.build_vocab(phrases[update], update=True)
    assert {"new_york", "san_jose"} <= set(model.wv.index_to_key)
    assert model.wv.text_settings.tokens("san jose") == ["san_jose"]


@pytest.mark.parametrize("connector_words", [(), ("of", "the")])
def test_small_updates_match_counts_of_a_corpus(connector_words):
    tokens = ["of", "the", "a", "b", "a_b", "", "7", "é", "\ud800", "x" * 300, "c d"]
    text = np.random.default_rng(0).choice(np.array(tokens, object), (60, 9)).tolist()
    options = {"min_count": 1, "threshold": 0.1, "connector_words": connector_words}
    expected = Phrases(Corpus(text), **options)
    phrases = Phrases(**options)
    for sentence in text:
        phrases.add_vocab([sentence, []])
    assert phrases.corpus_word_count == expected.corpus_word_count
    assert {key: phrases.vocab[key] for key in expected.vocab} == dict(expected.vocab.items())
    assert phrases.vocab_size == expected.vocab_size
    assert [phrases[sentence] for sentence in text] == list(expected[text])
    assert list(phrases[text[:1]]) == [expected[text[0]]]
    assert list(phrases.export_phrases().items()) == list(expected.export_phrases().items())
