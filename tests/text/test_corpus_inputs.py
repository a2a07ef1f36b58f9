import gzip

import numpy as np
import pytest

from fastw2v import Corpus, TextSettings
from fastw2v.text.documents import read_documents

pd = pytest.importorskip("pandas")

TEXTS = ["a b", "c"]
DOCUMENTS = [["a", "b"], ["c"]]


@pytest.mark.parametrize(
    "texts",
    [
        pd.Series(TEXTS, index=[7, 0]),
        pd.DataFrame({"text": TEXTS}),
        np.array(TEXTS)[:, None],
        np.array(TEXTS, object)[:, None],
        dict(enumerate(TEXTS)).values(),
    ],
    ids=range(5),
)
def test_one_column_of_texts_is_read_by_row(texts):
    assert list(Corpus.from_texts(texts)) == DOCUMENTS
    assert list(read_documents(texts, TextSettings())) == DOCUMENTS


def test_one_column_of_token_lists_is_read_by_row():
    frame = pd.DataFrame({"tokens": DOCUMENTS}, index=[7, 0])
    for source in (frame, frame["tokens"], list(map(pd.Series, DOCUMENTS))):
        assert list(Corpus(source)) == DOCUMENTS
        assert list(read_documents(source, TextSettings())) == DOCUMENTS


def test_stop_words_are_values_of_data_frame():
    assert Corpus([["a", "word"]], stop_words=pd.DataFrame({"word": ["a"]}))[0] == ["word"]


@pytest.mark.parametrize(
    "container",
    [pd.DataFrame({"a": [1], "b": [2]}), {("a", "b"): 1}, bytearray(2)],
    ids=lambda container: type(container).__name__,
)
@pytest.mark.parametrize(
    "read_container",
    [
        Corpus,
        Corpus.from_texts,
        lambda container: Corpus([container]),
        lambda container: read_documents(container, TextSettings()),
    ],
    ids=["source", "texts", "sentence", "documents"],
)
def test_ambiguous_container_error_names_its_type(container, read_container):
    with pytest.raises(TypeError, match=type(container).__name__):
        read_container(container)


def test_set_is_valid_sentence_but_not_list_of_texts():
    assert sorted(Corpus([{"a", "b"}])[0]) == ["a", "b"]
    with pytest.raises(TypeError, match="set"):
        Corpus.from_texts({"a", "b"})


def test_tokenizer_that_returns_string_raises():
    with pytest.raises(TypeError, match="list of tokens"):
        TextSettings(tokenize=str.lower).tokens("Text")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "id,text\n1,a b\n"),
        ("a.CSV", "Reviews\nid;text\n1;a b\n"),
        ("a.tsv.gz", "id\ttext\n1\ta b\n"),
        ("a.jsonl", '\ufeff{"text": "a b"}\n'),
    ],
)
def test_table_without_column_raises(tmp_path, name, content):
    data = content.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    with pytest.raises(ValueError, match=f"{name} is a table.*column="):
        Corpus(tmp_path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "a b\nc, d\ne\n"),
        ("a.csv", '"a, b"\n"c, d"\n'),
        ("a.tsv", "a, b\n"),
        ("a.csv", ""),
    ],
)
def test_file_with_one_column_is_text(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert list(Corpus(tmp_path / name)) == list(map(str.split, content.splitlines()))


@pytest.mark.parametrize(("column", "message"), [("", "name is empty"), ("text", "all 2 rows")])
def test_empty_column_raises(tmp_path, column, message):
    (tmp_path / "a.csv").write_text("id,text\n1,\n2, \n")
    with pytest.raises(ValueError, match=message):
        Corpus(tmp_path / "a.csv", column=column)
