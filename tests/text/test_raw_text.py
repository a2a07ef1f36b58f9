import csv
import gzip
import json
import pickle
import unicodedata
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastw2v import (
    Cooccurrence,
    Corpus,
    GloVe,
    KeyedVectors,
    LineSentence,
    Phrases,
    TextSettings,
    Word2Vec,
    cooccurrence,
)
from fastw2v._native.prose import separate_punctuation
from fastw2v.cli import main
from fastw2v.text.documents import coerce_corpus
from fastw2v.text.sources import text_files


def read_tokens(text, **options):
    return Corpus.from_texts([text], **options)[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Well," she said—it\u2019s (not) OK!', '" well , " she said — it\'s ( not ) ok !'),
        ("'tis 3.14, or 1,000. dogs' a_b x.y", "' tis 3.14 , or 1,000 . dogs ' a_b x . y"),
        ("Ça coûte 5€\u00a0: Đường Việt.", "ça coûte 5 € : đường việt ."),
        ("«Ёж, Йод» ΟΔΟΣ.", "« ёж , йод » οδος ."),
        ("मैं हिन्दी बोलता हूँ। क्\u200dष", "मैं हिन्दी बोलता हूँ । क्\u200dष"),
        ("\ufeffsoft\u00adware a\u200bb\x1bc ❤\ufe0fx", "software a b c ❤\ufe0f x"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_prose_in_many_scripts(text, expected, form):
    assert read_tokens(unicodedata.normalize(form, text), lowercase=True) == expected.split(" ")


@given(st.text() | st.text("·\u0387\u200d👩e\u0301\u0338=≠é'.1 한한İ\u0958"))
def test_composed_and_decomposed_text_give_the_same_words(text):
    forms = [
        read_tokens(unicodedata.normalize(form, text), lowercase=True) for form in ("NFC", "NFD")
    ]
    assert forms[0] == forms[1]
    assert all(word == unicodedata.normalize("NFC", word) for word in forms[0])


@given(st.lists(st.sampled_from([*b"a1 .'\xc3\xa9\xe2\x80\xf4\x90\xcc\x81\xff\xed"])).map(bytes))
def test_tokenizer_preserves_ascii_in_invalid_utf8(text):
    spaced = separate_punctuation(text)
    assert len(spaced) <= 3 * len(text)
    assert [spaced.count(byte) for byte in b"a1."] == [text.count(byte) for byte in b"a1."]


@pytest.mark.parametrize("tokenize", [True, str.split])
@pytest.mark.parametrize("invalid_bytes", [b"caf\xe9.", b"\xc0\xae", b"a\0b"])
def test_invalid_bytes_error_names_line(tmp_path, tokenize, invalid_bytes):
    (tmp_path / "t").write_bytes(b"fine.\r\n\r\n" + invalid_bytes)
    with pytest.raises(ValueError, match="line 3"):
        Corpus(tmp_path / "t", tokenize=tokenize)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"punctuation": False}, "The Mice weren't generously running not"),
        ({"stop_words": "english"}, "Mice weren't generously running , not !"),
        ({"stop_words": ["MICE", "weren\u2019t", ","]}, "The generously running not !"),
        ({"stem": "porter", "lowercase": True}, "the mice weren't gener run , not !"),
        ({"stem": "english", "lowercase": True}, "the mice weren't generous run , not !"),
        ({"transform": lambda word: word[3:] or None}, "e en't erously ning"),
        ({"tokenize": lambda text: text.split("e")[:3]}, "Th Mic w"),
    ],
)
def test_word_steps(options, expected):
    assert read_tokens("The Mice weren't generously running, not!", **options) == expected.split()


def test_lemmas():
    assert read_tokens("Mice were", lemmatize="en", lowercase=True) == ["mouse", "be"]


@given(st.lists(st.lists(st.sampled_from(["a", "A", "b", "The", "c", 7]), max_size=9), max_size=9))
def test_mapping_matches_reference_and_calls_transform_once_per_word(sentences):
    calls = []
    corpus = Corpus(
        sentences * 700,
        stop_words="english",
        transform=lambda word: calls.append(word) or word,
        unknown_below=1400,
    )
    kept = [[word for word in words if word not in ("a", "A", "The")] for words in sentences]
    counts = Counter(word for words in kept for word in words)
    kept = [[word if counts[word] > 1 else "<unk>" for word in words] for words in kept]
    assert [corpus[i] for i in range(len(kept))] == kept
    assert len(corpus) == 700 * len(kept)
    assert corpus.counts.tolist() == np.bincount(corpus.ids).tolist()
    assert calls == list(counts)


ROWS = ['One, "two"', "", "three\r\nlines\nhere", "é;\tx"]


@pytest.mark.parametrize("delimiter", [*",;\t", None])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_column_is_read_with_any_delimiter_and_encoding(tmp_path, monkeypatch, delimiter, encoding):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 7)
    with gzip.open(tmp_path / "t.gz", "wt", encoding=encoding, newline="") as file:
        file.write("\r\n")
        if delimiter:
            csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(ROWS)])
        else:
            file.writelines(json.dumps({"text": row or None}) + "\n" for row in ROWS)
        file.write(" \r\n")
    encoding_argument = encoding.removesuffix("-sig")
    corpus = Corpus(tmp_path / "t.gz", column="text", tokenize=True, encoding=encoding_argument)
    assert list(corpus) == list(Corpus.from_texts(ROWS))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,body\n1,a\n", r"line 1: there is no column 'text', only \['id', 'body'\]"),
        ('id,text\n1,"a\nb"\n2,a,b\n', "line 4: a malformed row: 3 fields"),
        ('id,text\n1,"open\n2,a\n', "line 2: a malformed row"),
        ("text,text\n", "two columns"),
        ('{"text": "a"}\n{"body": "a"}\n', "line 2: there is no column 'text'"),
        ('{"text": "a"}\n\n{"text": \n', "line 3: not one whole JSON object"),
        ('{"text": 1}\n', "line 1: 'text' is not text"),
    ],
)
def test_malformed_row_error_names_line(tmp_path, content, message):
    (tmp_path / "t").write_text(content)
    with pytest.raises(ValueError, match=message):
        Corpus(tmp_path / "t", column="text")


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a", float("nan")], {}, "text 1 is not a string"),
        ("one text", {}, "a list or one column"),
        (["a"], {"stem": "klingon"}, "stem must be one of"),
        (["a"], {"lemmatize": "xx"}, "language code"),
        (["a"], {"stop_words": "the"}, "stop_words"),
        (["a"], {"transform": str.split}, "list"),
    ],
)
def test_invalid_argument_raises(texts, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Corpus.from_texts(texts, **options)


TEXTS = ["Cats chase mice.", "The cat chased dogs!"] * 20 + ["rare words"]
OPTIONS = {"lowercase": True, "stem": "english", "stop_words": "english", "unknown_below": 2}


@pytest.mark.parametrize("model_class", [Word2Vec, GloVe])
def test_loaded_model_applies_training_settings_to_new_text(tmp_path, model_class):
    Corpus.from_texts(TEXTS, **OPTIONS).save(tmp_path / "corpus")
    trained = model_class(corpus_file=tmp_path / "corpus", min_count=1, epochs=50)
    trained.save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(model_class.load(tmp_path / "model")))
    model.wv.save(tmp_path / "vectors")
    vectors = KeyedVectors.load(tmp_path / "vectors")
    actual = vectors.document_vectors(["The CHASING cats", "zebras"])
    expected = [vectors[["chase", "cat"]].mean(axis=0), vectors["<unk>"]]
    np.testing.assert_allclose(actual, expected, atol=1e-6)

    if model_class is GloVe:  # An update needs the co-occurrence counts, which are not saved.
        model = trained
    (tmp_path / "more").write_text("Birds, birds and cats fly\n")
    model.build_vocab(corpus_file=tmp_path / "more", update=True)
    counts = {key: model.wv.get_vecattr(key, "count") for key in ("bird", "cat", "<unk>")}
    assert counts == {"bird": 2, "cat": 41, "<unk>": 4}
    with pytest.raises(ValueError, match="differ in the setting lowercase"):
        model.train(Corpus.from_texts(TEXTS))


def test_counts_keep_their_settings(tmp_path):
    cooccurrence(Corpus.from_texts(TEXTS, **OPTIONS)).save(tmp_path / "c")
    counts = Cooccurrence.load(tmp_path / "c")
    counts.add([["CATS", "Chasing"]])
    assert counts["cat", "chase"] == 41


def test_custom_function_raises_after_load(tmp_path):
    corpus = Corpus.from_texts(TEXTS, transform=str.upper)
    vectors = Word2Vec(corpus, sample=0).wv
    assert vectors.document_vectors(["cats"]).any()
    vectors.save(tmp_path / "v")
    loaded = KeyedVectors.load(tmp_path / "v")
    with pytest.raises(ValueError, match="custom tokenize or transform"):
        loaded.document_vectors(["cats"])
    assert loaded.document_vectors(corpus).any()


def test_command_warns_about_prose_and_tokenizes_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t").write_text("Cats run, dogs walk. Mice hide!\n" * 500)
    assert main(["train", "t", "-o", "v.fw2v"]) == 0
    warning = capsys.readouterr().err
    assert "'run,', 'walk.', 'hide!'" in warning
    assert "--tokenize --lowercase" in warning
    flags = ["--tokenize", "--lowercase", "--no-punctuation", "--stem", "porter"]
    assert main(["train", "t", "-o", "v.fw2v", *flags]) == 0
    assert "warning" not in capsys.readouterr().err
    assert KeyedVectors.load("v.fw2v").index_to_key == ["cat", "run", "dog", "walk", "mice", "hide"]
    assert main(["similar", "v.fw2v", "Walking"]) == 0


def test_stray_quotes_in_a_tab_separated_file_are_text(tmp_path):
    rows = ['"Jaws" is long', '"so it', 'goes"', '"a ""b"""', '"two\nlines"', "end"]
    (tmp_path / "t.tsv").write_text("id\ttext\n" + "".join(f"1\t{row}\n" for row in rows))
    texts = list(map(" ".join, Corpus(tmp_path / "t.tsv", column="text")))
    assert texts == ['"Jaws" is long', '"so it', 'goes"', 'a "b"', "two lines", "end"]


def test_lone_surrogate_in_json_is_replaced(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"text": "cut \\ud83d"}')
    assert Corpus(tmp_path / "t.jsonl", column="text")[0] == ["cut", "\ufffd"]


def test_lemmas_keep_negations():
    assert Corpus.from_texts(["cats don't"], lemmatize="en")[0] == ["cat", "don't"]


def test_unknown_below_applies_only_to_first_corpus_and_forms_no_phrase():
    first = Corpus([["mr", f"x{i}", "new", "york"] for i in range(9)], unknown_below=3)
    assert Corpus([["new"]], text_settings=first.text_settings)[0] == ["new"]
    assert set(Phrases(first, 1, 0.01).export_phrases()) == {"new_york"}


def test_line_sentence_is_tokenized(tmp_path):
    (tmp_path / "t.txt").write_text("Yes, no.")
    assert Corpus(LineSentence(tmp_path / "t.txt"), tokenize=True)[0] == ["Yes", ",", "no", "."]


@pytest.mark.parametrize("tokenize", [False, True, str.split])
@pytest.mark.parametrize(
    "options", [{}, {"lowercase": True, "stop_words": ["b"], "stem": "porter"}]
)
@given(st.text() | st.text("aAbs .'\0\r\n\x1c\u2028\ufeff\ud800"))
def test_settings_tokens_match_corpus_tokens(tokenize, options, text):
    plain = Corpus.from_texts([text, "a a"], tokenize=tokenize, **options)
    for corpus in (plain, Phrases(plain, 1, -1, scoring="npmi")[plain]):
        assert corpus.text_settings.tokens(text) == corpus[0]


@pytest.mark.parametrize(
    "word",
    [
        "🇫🇷",
        "👍🏽",
        "👩🏽\u200d❤\ufe0f\u200d👨🏻",
        "🙂\u200d↔\ufe0f",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "1\ufe0f\u20e3",
        "#\ufe0f\u20e3",
        "col·lecció",
        "ג\u05f3רה",
        "צה\u05f4ל",
        'צה"ל',
        "ג'ורג'",
        "ինչո\u055eւ",
        "\u0663\u066c\u0664\u066b\u0665",
        "1'000",
        "1\u20442",
        "a\u203fb",
    ],
    ids=ascii,
)
def test_unicode_word_is_one_token(word):
    assert read_tokens(f"({word}) {word}") == ["(", word, ")", word]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("🇫🇷🇩🇪🇪", "🇫🇷 🇩🇪 🇪"),
        ("👍🏽👍a", "👍🏽 👍 a"),
        ('·a· a"b 山·川 a:b 1;2 a-b', '· a · a " b 山 · 川 a : b 1 ; 2 a - b'),
        ("\u2018Hawai\u2018i\u2019", "\u2018 Hawai'i \u2019"),
    ],
    ids=range(4),
)
def test_unicode_word_boundaries(text, expected):
    assert read_tokens(text) == expected.split()


@pytest.mark.parametrize("option", ["tokenize", "transform"])
@pytest.mark.parametrize("path", ["texts", "lines", "column", "tokens"])
def test_stop_iteration_in_user_function_raises(tmp_path, option, path):
    def convert_text(text):
        if "b" in text:
            raise StopIteration
        return text.split() if option == "tokenize" else text

    (tmp_path / "t").write_text("a\nc\nb\nc\n")
    options = {option: convert_text}
    read_input = {
        "texts": lambda: Corpus.from_texts(["a", "b", "c"], **options),
        "lines": lambda: Corpus(tmp_path / "t", **options),
        "column": lambda: Corpus(tmp_path / "t", column="a", **options),
        "tokens": lambda: list(map(TextSettings(**options).tokens, "abc")),
    }[path]
    with pytest.raises(RuntimeError, match=f"{option} raised StopIteration for 'b'"):
        read_input()


@pytest.mark.parametrize("options", [{"stem": "porter"}, {"stem": "english"}, {"lemmatize": "en"}])
def test_stems_and_lemmas_delete_no_word(options):
    words = ["s", "'s", "'", "''s", "ed", "_"]
    assert len(Corpus([words], **options)[0]) == len(words)


def test_updated_phrases_are_compatible_but_missing_phrases_are_not():
    first = Corpus([["New", "York"]] * 9, lowercase=True)
    second = Corpus([["San", "Jose"]] * 9, lowercase=True)
    phrases = Phrases(first, 1, 0.01)
    settings = phrases[first].text_settings
    phrases.add_vocab(second)
    assert coerce_corpus(phrases[second], settings)[0] == ["san_jose"]
    with pytest.raises(ValueError, match="setting phrases"):
        coerce_corpus(second, settings)


@pytest.mark.parametrize("document_count", [1, 1000])
def test_stored_phrases_apply_to_small_and_large_corpora(document_count):
    documents = [["in", "new", "york", "city", 7]] * document_count
    corpus = Corpus(documents * 5)
    for _ in range(2):
        corpus = Phrases(corpus, 1, -1, scoring="npmi")[corpus]
    actual = Corpus(documents, text_settings=corpus.text_settings)
    assert list(actual) == [["in_new_york_city", 7]] * document_count
    assert actual.index_to_key == ["in_new_york_city", 7]
