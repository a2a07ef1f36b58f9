import pytest

from fastw2v.io.word_lists import read_pairs, read_word_list, read_words

PAIRS = [("woman", "man"), ("she", "he")]


@pytest.fixture
def write_list(tmp_path):
    def write_text(text):
        (tmp_path / "list").write_bytes(text.encode())
        return tmp_path / "list"

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        "word1,word2\nwoman,man\nshe,he\n",
        "Word A\tWord B\r\nwoman\tman\r\nshe\the\r\n",
        "word_1 word_2\nwoman man\nshe he",
        "sep=;\nwoman;man\n;\nshe ; he\n",
        '"woman";"man"\n"she", "he"\n,\n,\n',
        "# Gender pairs\nwoman,man,\nshe,he,\n",
    ],
)
def test_table_reads_as_its_clean_form(write_list, text):
    assert read_pairs(write_list(text)) == PAIRS
    if "word_1" not in text:  # In a list of words, a space is not a delimiter.
        assert read_word_list(write_list(text)) == ["woman", "man", "she", "he"]


@pytest.mark.parametrize("line", ['"paris, texas",austin', "paris, texas\taustin"])
def test_field_may_hold_a_comma(write_list, line):
    assert read_pairs(write_list(line)) == [("paris, texas", "austin")]


def test_punctuation_is_a_word_on_a_line_of_its_own(write_list):
    words = ["word1", ",", ";", "#", "#tag", '"', "&amp;", ";)", "1,000"]
    assert read_word_list(write_list("\n".join(words))) == words
    assert read_words(write_list("\n".join([*words, "a,b"]))) == {*words, "a,b"}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_pairs, "Gender pairs\nwoman\tman\nshe\the\n", "line 1: .* if it is a title"),
        (read_pairs, "woman,man\nshe,he,it\n", "line 2: not two words"),
        (read_pairs, "word1,word2\n", "has no words"),
        (read_pairs, '[["a", "b"],\n\n["c" "d"]]', "line 3: not valid JSON"),
        (read_words, "\n", "has no words"),
    ],
)
def test_error_names_the_cause(write_list, read, text, message):
    with pytest.raises(ValueError, match=message):
        read(write_list(text))


@pytest.mark.parametrize("read", [read_pairs, read_word_list, read_words])
def test_encoding_and_errors_apply(tmp_path, read):
    path = tmp_path / "list"
    path.write_bytes("thé,café\n".encode("cp1252"))
    assert "thé" in str(read(path, encoding="cp1252"))
    assert "th\ufffd" in str(read(path, errors="replace"))
    with pytest.raises(ValueError, match=r"line 1: not valid utf-8.*encoding="):
        read(path)
