"""Runs the scripts of gensim's documentation gallery, unedited, on local data.

No package ships the scripts, so GENSIM_SOURCE must name a checkout of gensim's repository.
"""

import os
import runpy
import shutil
import sys
import types
from pathlib import Path

import gensim
import numpy as np
import pytest
import scipy.optimize

SOURCE = Path(os.environ.get("GENSIM_SOURCE", ""))
GALLERY = SOURCE / "docs" / "src" / "gallery" / "tutorials"
WORDS = "king car minivan bicycle airplane cereal communism fire water land sea air"


def load_local_data(name):
    """Stands for `gensim.downloader.load`."""
    if name == "text8":
        return types.SimpleNamespace(fn=gensim.test.utils.datapath("lee_background.cor"))
    values = np.random.default_rng(0).normal(size=(len(WORDS.split()), 8))
    return gensim.models.KeyedVectors.from_arrays(WORDS.split(), values)


def compute_transport_cost(sources, targets, costs):
    """Stands for `ot.emd2`, since POT has no wheel for Python 3.15."""
    row_sums = np.kron(np.eye(len(sources)), np.ones(len(targets)))
    column_sums = np.kron(np.ones(len(sources)), np.eye(len(targets)))
    constraints = {"A_eq": np.vstack([row_sums, column_sums]), "b_eq": [*sources, *targets]}
    return scipy.optimize.linprog(costs.ravel(), **constraints).fun


@pytest.mark.skipif(not GALLERY.is_dir(), reason="GENSIM_SOURCE names no checkout of gensim")
@pytest.mark.parametrize("name", ["run_word2vec", "run_fasttext", "run_doc2vec_lee"])
def test_gallery_script(name, require_fastw2v_training, monkeypatch, tmp_path):
    downloader = types.SimpleNamespace(load=load_local_data)
    monkeypatch.setitem(sys.modules, "gensim.downloader", downloader)
    monkeypatch.setitem(vars(gensim), "downloader", downloader)
    monkeypatch.setitem(sys.modules, "ot", types.SimpleNamespace(emd2=compute_transport_cost))
    monkeypatch.setattr(gensim, "__path__", [str(SOURCE.absolute() / "gensim")])
    monkeypatch.setenv("MPLBACKEND", "agg")
    shutil.copytree(GALLERY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    variables = runpy.run_path(f"{name}.py", run_name="__main__")
    assert variables["model"].loss_history
    if name == "run_doc2vec_lee":  # Nearly every inferred vector finds its own document first.
        assert variables["counter"][0] > 0.95 * len(variables["ranks"])
