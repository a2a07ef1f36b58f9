import errno
import os
import random
import sys

import pytest

from fastw2v.io import atomic
from fastw2v.io.compression import EXTENSIONS
from fastw2v.io.files import check_output_path, open_atomic_output, open_input, read_text

DATA = random.Random(0).randbytes(40) * 50


def write_file(path, data):
    with open_atomic_output(path) as file:
        file.write(data)
    return path.read_bytes()


def read_file(path):
    with open_input(path) as file:
        return file.read()


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_later_stream_is_complete_or_raises(tmp_path, extension):
    path = tmp_path / f"data{extension}"
    write_file(path, b"")
    assert read_file(path) == b""
    stream = write_file(path, DATA)
    path.write_bytes(stream + bytes(8) + stream + bytes(4))
    assert read_file(path) == DATA * 2
    for tail in [b"garbage", *(stream[:length] for length in range(1, len(stream), 7))]:
        path.write_bytes(stream + tail)
        with pytest.raises(ValueError, match="is corrupt or truncated"):
            read_file(path)
    for offset in range(len(stream)):
        path.write_bytes(
            stream + stream[:offset] + bytes([stream[offset] ^ 4]) + stream[offset + 1 :]
        )
        try:
            data = read_file(path)
        except ValueError:
            continue
        assert data == DATA * 2


@pytest.mark.parametrize("size", [0, 2**19, 2**20, 2**21])
def test_overwrite_during_read_raises(tmp_path, size):
    path = tmp_path / "data"
    path.write_bytes(b"a" * 2**20)
    os.utime(path, (0, 0))
    with open_input(path) as file:
        file.read(10)
        path.write_bytes(b"b" * size)
        with pytest.raises(OSError, match=r"truncated or overwritten.*data"):
            file.read()


def test_append_during_read_is_valid(tmp_path):
    path = tmp_path / "log"
    path.write_bytes(DATA)
    with open_input(path) as file:
        with open_atomic_output(path, append=True) as writer:
            writer.write(b"end")
        assert file.read() == DATA + b"end"


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.gz", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.xz", b"<html>Not found", "starts with b'<html>Not found'"),
        ("a", "word".encode("utf-16"), "is UTF-16"),
        ("a", b"\x28\xb5\x2f\xfd", "is compressed"),
    ],
)
def test_error_identifies_format(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path / name)


@pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX permissions")
def test_replacement_keeps_owner_and_mode(tmp_path):
    path = tmp_path / "output"
    path.touch(0o640)
    if os.geteuid() == 0:
        os.chown(path, 4321, 4322)
    expected = path.stat()
    write_file(path, DATA)
    for name in ("st_uid", "st_gid", "st_mode"):
        assert getattr(path.stat(), name) == getattr(expected, name)


def test_only_stale_temporary_files_are_removed(tmp_path):
    path = tmp_path / "output"
    with open_atomic_output(path) as file:
        [live_path] = tmp_path.iterdir()
        live_path.with_suffix(".killed.part").touch()
        write_file(path, b"first")
        assert set(tmp_path.iterdir()) == {path, live_path}
        file.write(b"second")
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"second"]


def create_failure(code):
    def raise_error(*_):
        raise OSError(code, os.strerror(code))

    return raise_error


@pytest.mark.parametrize("old_size", [1, 9000])
def test_bind_mounted_output_is_overwritten(tmp_path, monkeypatch, old_size):
    (tmp_path / "output").write_bytes(bytes(old_size))
    monkeypatch.setattr(os, "replace", create_failure(errno.EBUSY))
    write_file(tmp_path / "output", DATA)
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [DATA]


def test_unwritable_directory_allows_only_existing_file(tmp_path, monkeypatch):
    create_file = atomic._create_locked_file

    def create_file_elsewhere(prefix):
        is_denied = os.path.dirname(prefix) == str(tmp_path)
        return (create_failure(errno.EACCES) if is_denied else create_file)(prefix)

    monkeypatch.setattr(atomic, "_create_locked_file", create_file_elsewhere)
    with pytest.raises(PermissionError, match="output"):
        check_output_path(tmp_path / "output", [])
    (tmp_path / "output").touch()
    assert write_file(tmp_path / "output", DATA) == DATA


def test_hard_link_to_input_is_rejected(tmp_path):
    (tmp_path / "input").touch()
    (tmp_path / "output").hardlink_to(tmp_path / "input")
    with pytest.raises(ValueError, match="is also an input"):
        check_output_path(tmp_path / "output", [None, tmp_path / "input"])


def test_dash_is_standard_output(capfd):
    with open_atomic_output("-") as file:
        file.write(b"text")
    assert capfd.readouterr().out == "text"
