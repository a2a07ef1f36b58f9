import csv
import io
import random

import pytest

from fastw2v.io.ratings import read_ratings
from fastw2v.io.tables import read_column, split_row

PAIRS = [("cat", "dog", 7.5), ("sun", "ink", 0.25), ("old", "new", 2.0)]


def read_text_column(text, column="text"):
    return list(read_column("table", io.StringIO(text, newline=""), column))


@pytest.mark.parametrize("delimiter", ",\t;|")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_csv_writer_output_round_trips(delimiter, quoting):
    rng = random.Random(0)
    for _ in range(1000):
        header = rng.sample(["id", "", 'a "b"', "c,d;e", "f\ng"], rng.randrange(3))
        header.insert(rng.randint(0, len(header)), "text")
        rows = [
            ["".join(rng.choices('a ",;\t\t\n\n\r#', k=rng.randrange(5))) for _ in header]
            for _ in range(rng.randrange(5))
        ]
        file = io.StringIO()
        options = {"quoting": quoting, "lineterminator": rng.choice(["\n", "\r\n"])}
        csv.writer(file, delimiter=delimiter, **options).writerows([header, *rows])
        assert read_text_column(file.getvalue()) == [row[header.index("text")] for row in rows]


def test_later_stray_quote_identifies_unquoted_tsv():
    texts = ['"It began', "plain", 'and ended"', 'a 5" disk']
    assert read_text_column("id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)) == texts


@pytest.mark.parametrize("preamble", ["sep=;\n", "Reviews\n\n", "Reviews;\n;\n", "# a; b; c\n"])
def test_preamble_is_skipped(preamble):
    assert read_text_column(preamble + "id;text\n1;a, b\n") == ["a, b"]


def test_data_row_is_not_taken_for_header():
    with pytest.raises(ValueError, match="line 1: there is no column 'text'"):
        read_text_column("id,kind\n1,text\n2,image\n")


def test_long_field_leaves_global_limit_unchanged():
    limit = csv.field_size_limit()
    assert read_text_column(f'id,text\n1,"{"a" * (limit + 1)}"\n') == ["a" * (limit + 1)]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("line", ['"a" "b c"', "a\tb c", 'a, "b c"', "a;b c\r\n"])
def test_split_row_detects_delimiter(line):
    assert split_row(line) == ["a", "b c"]


def write_ratings(directory, header, template):
    lines = [
        template.format(*pair, comma=str(pair[2]).replace(".", ","), index=index)
        for index, pair in enumerate(PAIRS)
    ]
    (directory / "pairs").write_text(header + "\n".join(lines), "utf-8")
    return directory / "pairs"


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("word1\tword2\tPOS\tSimLex999\tSimAssoc333\tSD(SimLex)\n", "{}\t{}\tN\t{}\t1\t0.4"),
        ("", "{}\t{}\tV\t{}\tSYNONYMS"),
        ("Word 1,Word 2,Human (mean),1,2\n", "{},{},{},9,8"),
        ("Word 1 Word 2 Human (mean)\n", "{} {} {}"),
        ("\ufeffsep=;\nStudy 2;;\nA;B;Wert\n", "{};{};{comma}"),
        ("", '{},{},"{comma}"'),
        (",left,right,value\n", "{index},{},{},{}"),
        (",0,1,2\n", "{index},{},{},{}"),
        ("# A comment\n", "{}\t\t{}\t{}\t"),
        ("", "{0} {1} {2} {2} {2}"),
        ("score,word1,word2\n", "{2},{0},{1}"),
        ("Results of 2024\nword1,word2,score\n", "{},{},{}"),
        ("word1,word2,score,remark\n", '{},{},{},"two\nlines"'),
    ],
)
def test_rating_layouts(tmp_path, header, template):
    assert read_ratings(write_ratings(tmp_path, header, template)) == PAIRS


def test_ambiguous_rating_column_requires_option(tmp_path):
    path = write_ratings(tmp_path, "a,b,x,y\n", "{},{},1,{}")
    with pytest.raises(ValueError, match="rating_column='x'"):
        read_ratings(path)
    assert read_ratings(path, rating_column="y") == read_ratings(path, rating_column=3) == PAIRS
    with pytest.raises(ValueError, match="no column 'z'"):
        read_ratings(path, rating_column="z")


@pytest.mark.parametrize("line", ["a,b", "a,b,", "a,b,n/a", "a,b,3x", "cat,b,high", "a,b,9,5"])
def test_malformed_first_row_is_reported(tmp_path, line):
    with pytest.warns(UserWarning, match="line 1: not two words and a number"):
        assert read_ratings(write_ratings(tmp_path, line + "\n", "{},{},{}")) == PAIRS
