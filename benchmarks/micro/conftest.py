import numpy as np
import pytest

from fastw2v import Corpus


@pytest.fixture(scope="session")
def text_file(tmp_path_factory):
    """Two million synthetic words with a text's Zipf distribution."""
    path = tmp_path_factory.mktemp("text") / "zipf.txt"
    np.savetxt(path, np.random.default_rng(0).zipf(1.15, (40_000, 50)) % 200_000, "w%d")
    return path


@pytest.fixture(scope="session")
def corpus(text_file):
    return Corpus(text_file)
