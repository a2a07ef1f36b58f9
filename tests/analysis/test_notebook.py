"""Runs a notebook in a new kernel, and checks what each cell shows."""

import base64
import logging
import os
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import fastw2v
from fastw2v import GloVe, Word2Vec

CELLS = {
    "setup": """
import time
from fastw2v import Callback, Corpus, Word2Vec, plot_loss, plot_words
class Delay(Callback):
    def on_epoch_end(self, model):
        time.sleep(0.8)
corpus = Corpus([list("abcdefgh")] * 50)
corpus""",
    "short run": "model = Word2Vec(corpus, sg=1, sample=0)\nmodel",
    "long run": "model.train(corpus, epochs=3, callbacks=[Delay()]);",
    "silent run": "model.train(corpus, epochs=3, callbacks=[Delay()], progress=False);",
    "forced bar": "model.train(corpus, epochs=5, progress=True);",
    "saved plot": "plot_loss(model, 'loss.png')",
    "last expression": "plot_words(model.wv, method='pca')",
    "two plots": "figure = plot_loss(model)\nplot_loss(model)",
    "axes": """
from matplotlib import pyplot
_, (left, right) = pyplot.subplots(1, 2)
plot_words(model.wv, method='pca', ax=left)
plot_loss(model, ax=right)""",
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    directory = str(tmp_path_factory.mktemp("notebook"))
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    environment = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    environment |= {"PYTHONPATH": str(Path(fastw2v.__file__).parents[1]), "IPYTHONDIR": directory}
    NotebookClient(notebook, timeout=120).execute(cwd=directory, env=environment)
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


def select_data(outputs, mime_type):
    return [output.data[mime_type] for output in outputs if mime_type in output.get("data", {})]


def test_objects_describe_themselves(outputs):
    assert "50 documents, 400 tokens" in select_data(outputs["setup"], "text/plain")[0]
    [output] = outputs["short run"]
    for part in ("Word2Vec<vocab=8, vector_size=100", "sg=1", "after epoch 5"):
        assert part in output.data["text/plain"]


@pytest.mark.parametrize(("cell", "status"), [("long run", "3/3"), ("forced bar", "5/5")])
def test_one_bar_is_updated_to_completion(outputs, cell, status):
    assert len(outputs[cell]) == 1
    [html] = select_data(outputs[cell], "text/html")
    total = 400 * int(status[0])
    assert html.startswith(f'<progress value="{total}" max="{total}"></progress> epoch {status}')
    assert outputs["silent run"] == []


@pytest.mark.parametrize(
    ("cell", "count"), [("saved plot", 1), ("last expression", 1), ("two plots", 2), ("axes", 1)]
)
def test_each_plot_appears_once(outputs, cell, count):
    images = map(base64.b64decode, select_data(outputs[cell], "image/png"))
    assert [image[:4] for image in images] == [b"\x89PNG"] * count


@pytest.mark.parametrize(
    ("model_class", "stages"),
    [(Word2Vec, ["read", "vocabulary:"]), (GloVe, ["read", "vocabulary:", "counted"])],
)
def test_each_stage_and_epoch_logs_one_line(caplog, capsys, model_class, stages):
    with caplog.at_level(logging.INFO):
        model_class([list("abcdefgh")] * 50, epochs=2)
    first_words = [message.split()[0] for message in caplog.messages]
    assert first_words == [*stages, "training", "epoch", "epoch", "trained"]
    assert capsys.readouterr() == ("", "")


def test_forced_progress_prints_lines_without_terminal(capsys):
    Word2Vec([list("abcdefgh")] * 50, epochs=2, progress=True)
    assert [line[:10] for line in capsys.readouterr().err.splitlines()] == [
        "epoch 1/2:",
        "epoch 2/2:",
    ]
