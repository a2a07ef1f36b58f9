"""Runs the manual's examples on small synthetic files, and follows its links."""

import gzip
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastw2v import KeyedVectors, Word2Vec
from fastw2v.compat import save_gensim_file

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "CONTRIBUTING.md",
    *sorted(ROOT.glob("docs/*.md")),
]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SKIP_REASONS = {
    "benchmarks.md": "runs benchmarks",
    "gpu.md": "needs a GPU; tests/cuda runs its Python examples on the emulator",
    "pip install": "installs, which .ci/packages checks",
    "run-tests": "would run this test again",
    "from_pretrained": "needs the hub; tests/vectors/test_hub.py runs one on loopback",
    "glove-wiki-gigaword": "needs the hub",
    "#SBATCH": "needs a cluster's scheduler",
}
HAS_GENSIM = importlib.util.find_spec("gensim") is not None
if not HAS_GENSIM:
    SKIP_REASONS |= {"import gensim": "needs gensim"}
SKIP_REASONS |= {
    module: f"needs {module}"
    for module in ("spacy", "sentence_transformers")
    if importlib.util.find_spec(module) is None
}
NAMED_WORDS = """king queen man woman she he aunt nurse engineer paris london rome ice steam solid
    gas water cell virus i live lives in the bank of england it's raining or not a rainy day"""
# The only names that an example may use without defining them: the reader's own data.
USER_DATA = """
texts = open("more.txt").read().splitlines()
labels = [number % 2 for number in range(len(texts))]
sentences = [line.split() for line in open("wiki.txt")]
more_sentences = [text.split() for text in texts]
"""
# Wrappers for the programs on the reader's PATH.
PROGRAMS = {
    "python": f'"{sys.executable}"',
    "fastw2v": f'"{sys.executable}" -m fastw2v',
    "mpiexec": f'"{Path(sys.executable).with_name("mpiexec")}" '
    "-launcher fork -hosts 127.0.0.1 -localhost 127.0.0.1",
}


def collect_examples():
    """Yields each shell block, and each page's Python blocks as one line-aligned script."""
    for page in PAGES:
        text, script = page.read_text("utf-8"), ""
        for block in BLOCK.finditer(text):
            language, code = block.groups()
            line = text.count("\n", 0, block.start(2))
            name = f"{page.name}:{line}"
            assert language in ("python", "sh", ""), f"{name}: nothing runs {language}"
            reasons = [
                reason for marker, reason in SKIP_REASONS.items() if marker in page.name + code
            ]
            if language and reasons:
                yield pytest.param(None, id=name, marks=pytest.mark.skip(reason=reasons[0]))
            elif language == "sh":
                yield pytest.param(["bash", "-euo", "pipefail", "-c", code], id=name)
            elif language == "python":
                script += "\n" * (line - script.count("\n")) + code
        if script:
            program = f"{USER_DATA}exec(compile({script!r}, {str(page)!r}, 'exec'))"
            yield pytest.param([sys.executable, "-c", program], id=page.name)


@pytest.fixture(scope="module")
def example_directory(tmp_path_factory):
    directory, random = tmp_path_factory.mktemp("manual"), np.random.default_rng(0)
    words = NAMED_WORDS.split() + [f"w{number}" for number in range(100)]
    sentences = random.choice(words, (400, 12)).tolist()
    text = "".join(" ".join(sentence) + "\n" for sentence in sentences)
    contents = {
        **dict.fromkeys(["wiki.txt", "more.txt", "papers.txt"], text),
        **dict.fromkeys(["reviews.csv", "more.csv"], f"text\n{text}"),
        "pairs.txt": "she he\nwoman man\n",
        "words.txt": "aunt\n",
        "questions-words.txt": ": family\nman king woman queen\n",
        "wordsim353.txt": "king queen 9\nice steam 6\nparis virus 1\n",
        "script.py": "import gensim\ngensim.models.Word2Vec(corpus_file='wiki.txt')\n",
        "package/module.py": "import gensim\n",
        **{f"bin/{name}": f'#!/bin/sh\nexec {line} "$@"\n' for name, line in PROGRAMS.items()},
    }
    for name, content in contents.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(content)
    for name in PROGRAMS:
        (directory / "bin" / name).chmod(0o755)
    np.savetxt(directory / "edges.txt", random.integers(100, size=(400, 2)), "%d")
    events = {name: random.integers(50, size=2000) for name in ("user", "item", "time")}
    pd.DataFrame(events).to_parquet(directory / "events.parquet")
    (directory / "wiki.txt.gz").write_bytes(gzip.compress(text.encode()))

    model = Word2Vec(sentences)
    model.save(directory / "model.fw2v")
    model.wv.save_word2vec_format(directory / "vectors.txt")
    save_gensim_file(model, directory / "old.model")
    pretrained = KeyedVectors.from_arrays(words[:50], random.random((50, 300), np.float32))
    pretrained.save_word2vec_format(directory / "crawl-300d-2M.vec")
    with zipfile.ZipFile(directory / "crawl-300d-2M.vec.zip", "w") as archive:
        archive.write(directory / "crawl-300d-2M.vec", "crawl-300d-2M.vec")
    return directory


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
@pytest.mark.parametrize("command", list(collect_examples()))
def test_example_runs(command, example_directory, tmp_path):
    shutil.copytree(example_directory, tmp_path, dirs_exist_ok=True)
    environment = os.environ | {
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "OMP_NUM_THREADS": "1",  # On such small data, t-SNE's threads only wait for each other.
        "UCX_TLS": "self,sm",
        "MPIEXEC_TIMEOUT": "120",
    }
    environment.pop("PYTHONSAFEPATH", None)  # An example may import from its directory.
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def read_prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub("`.*?`", "", read_prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link
