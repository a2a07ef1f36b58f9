import pytest

from fastw2v._runtime.keys import MissingKeyError

KEYS = ["necessary", 5, *(f"item{index}" for index in range(20_000)), "Lisbon", "entry"]


@pytest.mark.parametrize("known", [KEYS, dict.fromkeys(KEYS)], ids=["list", "mapping"])
@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("lisbon", "Lisbon"),
        ("etnry", "entry"),
        ("entr", "entry"),
        ("item19999x", "item19999"),
        ("neccesary", "necessary"),
    ],
)
def test_close_key_is_suggested(known, key, expected):
    assert f"did you mean {expected!r}" in str(MissingKeyError(key, known))


@pytest.mark.parametrize("key", ["zzzz", "", 7, "a" * 1000])
def test_distant_key_has_no_suggestion(key):
    assert str(MissingKeyError(key, KEYS)) == f"Key {key!r} not present"
