import os
import subprocess
import sys

import numpy as np
import pytest

from fastw2v.io import archive, mapping

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be truncated")

VALUES = np.arange(100_000)


@pytest.fixture
def path(tmp_path):
    archive.write_archive(tmp_path / "mapped", "Test", {"values": VALUES})
    return tmp_path / "mapped"


def map_values(path, mode="r"):
    with archive.open_archive(path, "Test", mode) as arrays:
        return arrays["values"]


@pytest.mark.parametrize("is_other_process", [False, True])
@pytest.mark.parametrize("mode", ["r", "c"])
def test_overwriting_mapped_file_is_harmless(path, mode, is_other_process):
    values = map_values(path, mode)
    expected = VALUES.copy()
    if mode == "c":
        values[7] = -1
        expected[7] = -1
    if is_other_process:
        program = "import sys; open(sys.argv[1], 'w').close()"
        subprocess.run([sys.executable, "-c", program, path], check=True, timeout=30)
    else:
        path.write_bytes(b"new")
    mapping.evict_pages(values)
    np.testing.assert_array_equal(values, expected)


def test_forked_child_keeps_mapping(path):
    program = """
import os, sys
from fastw2v.io import archive
with archive.open_archive(sys.argv[1], "Test", "r") as arrays:
    child_id = os.fork()
    if not child_id:
        open(sys.argv[1], "w").close()
    status = os.waitpid(child_id, 0)[1] if child_id else 0
    assert (status, arrays["values"][-1]) == (0, 99_999)
"""
    assert subprocess.run([sys.executable, "-c", program, path], timeout=30).returncode == 0


def test_small_file_without_lease_is_copied(path):
    with open(path, "r+b") as writer:  # An open writer prevents the lease.
        values = map_values(path)
        writer.truncate(0)
    np.testing.assert_array_equal(values, VALUES)


def test_large_file_without_lease_is_checked(path, monkeypatch):
    monkeypatch.setattr(mapping, "_MAX_COPY_BYTES", 0)
    with open(path, "r+b") as writer:
        values = map_values(path)
        mapping.check_mapping(values)
        writer.truncate(0)
    with pytest.raises(OSError, match=r"overwritten.*mapped"):
        mapping.check_mapping(values[5:])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_mapping_releases_its_descriptors(path):
    descriptors = set(os.listdir("/proc/self/fd"))
    map_values(path)
    assert set(os.listdir("/proc/self/fd")) <= descriptors


def test_eviction_keeps_copy_on_write_edits(path):
    values = map_values(path, "c")
    values[0] = 42
    values.flags.writeable = False
    mapping.evict_pages(values)
    assert values[0] == 42


def test_write_through_mode_is_rejected(path):
    with pytest.raises(ValueError, match=r"got 'r\+'.*mmap='c'"):
        map_values(path, "r+")
