"""Documents that are paragraphs, sentences or files."""

import pytest

from fastw2v import Corpus

TEXT = """
CHAPTER 1

Mr. J. Smith paid 3.50, e.g. in
coins. "Why?" she asked. "I
don't." So did I.
It ended!
 \t

Er sagte: »Ja.« »Nein.« 好。对。
last . one"""
SENTENCES = [
    *("CHAPTER 1", "Mr. J. Smith paid 3.50, e.g. in coins.", '"Why?" she asked.', '"I don\'t."'),
    *("So did I.", "It ended!", "Er sagte: »Ja.«", "»Nein.«", "好。", "对。", "last .", "one"),
]
EXPECTED = {
    "files": [TEXT],
    "paragraphs": TEXT.replace(" \t\n", "").split("\n\n"),
    "sentences": SENTENCES,
}


@pytest.mark.parametrize("split", EXPECTED)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("block_bytes", [1, 7, 1000])
def test_split_is_independent_of_blocks_and_line_ends(
    tmp_path, monkeypatch, split, line_end, block_bytes
):
    monkeypatch.setattr("fastw2v.text.sources.text_files.BLOCK_BYTES", block_bytes)
    for name in "ab":
        (tmp_path / name).write_bytes(TEXT.replace("\n", line_end).encode())
    expected = EXPECTED[split] * 2
    assert list(Corpus(tmp_path, split=split)) == [text.split() for text in expected]
    for tokenize in (True, str.split):
        actual = Corpus(tmp_path, split=split, tokenize=tokenize)
        assert list(actual) == list(Corpus.from_texts(expected, tokenize=tokenize))


def test_texts_are_split():
    corpus = Corpus.from_texts([TEXT, "", "One. Two"], split="sentences", tokenize=False)
    assert list(corpus) == [text.split() for text in [*SENTENCES, "One.", "Two"]]


def test_decoding_error_names_line_of_file(tmp_path):
    (tmp_path / "a").write_bytes(b"a\nb\n\nc\xff\n")
    with pytest.raises(ValueError, match="line 4: not valid UTF-8"):
        Corpus(tmp_path, split="paragraphs")


@pytest.mark.parametrize("split", ["files", "words"])
def test_inapplicable_split_raises(split):
    with pytest.raises(ValueError, match="split"):
        Corpus([["a"]], split=split)
