"""The tests run on the warp emulator, or on a GPU if FASTW2V_TEST_GPU is set."""

import os
import shutil
import sys

import pytest
from emulated_cupy import COMPILER, EmulatedCupy

from fastw2v.backends.cuda.device import open_device


@pytest.fixture
def install_cupy(monkeypatch):
    """Returns a function that replaces the CuPy module for one test."""

    def install(module):
        monkeypatch.setitem(sys.modules, "cupy", module)
        open_device.cache_clear()
        return module

    yield install
    open_device.cache_clear()


@pytest.fixture
def emulator(install_cupy):
    if sys.platform != "linux" or not shutil.which(COMPILER[0]):
        pytest.skip("the warp emulator needs Linux and g++")
    return install_cupy(EmulatedCupy())


@pytest.fixture
def device(request):
    if not os.environ.get("FASTW2V_TEST_GPU"):
        request.getfixturevalue("emulator")
    return open_device()


@pytest.fixture
def single_warp(monkeypatch):
    """Makes training deterministic."""
    monkeypatch.setattr("fastw2v.backends.cuda.plan._TYPICAL_COPY_FRACTION", 0)
    monkeypatch.setattr("fastw2v.backends.cuda.glove._MIN_ROWS_PER_WARP", 2**30)


@pytest.fixture
def short_tasks(monkeypatch):
    monkeypatch.setattr("fastw2v.backends.cuda.plan._MAX_BATCH_LENGTH", 50)
    monkeypatch.setattr("fastw2v.backends.cuda.glove._WARP_TASK_FLOATS", 2**13)
    monkeypatch.setattr("fastw2v.counts.tiles._BAND_SPLIT_LENGTH", 64)
