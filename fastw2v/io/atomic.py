"""Replaces a file atomically and durably, through a temporary file in its directory."""

import contextlib
import errno
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from typing import IO

if sys.platform != "win32":
    import fcntl

_ACL_ATTRIBUTE = "system.posix_acl_access"


def _get_temporary_prefix(name: str) -> str:
    directory, base_name = os.path.split(os.path.realpath(name))
    return os.path.join(directory, f".{base_name[:40]}.{zlib.crc32(os.fsencode(base_name)):08x}.")


def remove_stale_files(name: str) -> None:
    """Deletes the temporary files of `name` whose writers were killed.

    A live writer holds a lock on its file. On Windows, an open file cannot be deleted.
    """
    directory, prefix = os.path.split(_get_temporary_prefix(name))
    with contextlib.suppress(OSError):
        for entry in os.listdir(directory):
            if entry.startswith(prefix) and entry.endswith(".part"):
                with contextlib.suppress(OSError):
                    _remove_if_unlocked(os.path.join(directory, entry))


def _remove_if_unlocked(path: str) -> None:
    if sys.platform == "win32":
        os.unlink(path)
        return
    with open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.unlink(path)


def _create_locked_file(prefix: str) -> IO[bytes]:
    while True:
        file = open(f"{prefix}{os.urandom(6).hex()}.part", "x+b")  # noqa: SIM115
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
        if os.path.exists(file.name):
            return file
        file.close()  # Another writer removed it before it was locked.


@contextlib.contextmanager
def open_temporary_file(name: str) -> Iterator[IO[bytes]]:
    """Yields a file that can replace `name`, and deletes it afterward. Errors name `name`."""
    if os.path.isdir(name) or not os.path.basename(name):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name)
    if os.path.exists(name) and not os.access(name, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), name)
    try:
        with contextlib.suppress(FileNotFoundError):
            os.stat(name)  # Raises if the name is too long.
        remove_stale_files(name)
        file = _create_locked_file(_get_temporary_prefix(name))
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS) or not os.path.isfile(name):
            raise OSError(error.errno, error.strerror, name) from None
        import tempfile

        # The file is writable and its directory is not, so the data will be copied into it.
        file = _create_locked_file(os.path.join(tempfile.gettempdir(), "fastw2v-"))
        os.chmod(file.name, 0o600)
    try:
        with file:
            yield file
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = name
        raise
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(file.name)


def _copy_permissions(target: str, temporary_name: str) -> None:
    """Copies the owner, group, mode and ACL, as far as this user may set them."""
    try:
        status = os.stat(target)
    except FileNotFoundError:
        return
    if sys.platform != "win32":
        for user_id in (-1, status.st_uid):
            with contextlib.suppress(OSError):
                os.chown(temporary_name, user_id, status.st_gid)
    with contextlib.suppress(OSError):  # FAT and some network file systems have no modes.
        os.chmod(temporary_name, stat.S_IMODE(status.st_mode))
        if sys.platform == "linux":
            os.setxattr(temporary_name, _ACL_ATTRIBUTE, os.getxattr(target, _ACL_ATTRIBUTE))


def _sync_directory(directory: str) -> None:
    with contextlib.suppress(OSError):  # Windows and some file systems do not support it.
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_in_place(source_name: str, target: str) -> None:
    import shutil

    with open(source_name, "rb") as source, open(target, "r+b") as destination:
        # Appending the tail first makes a full disk fail before any old byte is overwritten.
        old_size = destination.seek(0, os.SEEK_END)
        try:
            source.seek(old_size)
            shutil.copyfileobj(source, destination)
            destination.flush()
        except OSError:
            os.ftruncate(destination.fileno(), old_size)
            raise
        source.seek(0)
        destination.seek(0)
        shutil.copyfileobj(source, destination)
        destination.truncate()
        os.fsync(destination.fileno())


@contextlib.contextmanager
def replace_file(name: str) -> Iterator[IO[bytes]]:
    """Yields a file whose contents replace `name` if the block succeeds.

    A target that cannot be renamed over, such as a bind mount, is overwritten with the finished
    data. If that fails too, the data is kept under the name that the error gives.
    """
    target = os.path.realpath(name)
    directory = os.path.dirname(target)
    with open_temporary_file(name) as file:
        is_adjacent = os.path.dirname(file.name) == directory
        if is_adjacent:
            _copy_permissions(target, file.name)
        with open(file.fileno(), "wb", closefd=False) as writer:
            yield writer
        os.fsync(file.fileno())
        if sys.platform == "win32":
            file.close()  # An open file cannot be renamed.
        try:
            if is_adjacent:
                with contextlib.suppress(OSError):
                    os.replace(file.name, target)
                    _sync_directory(directory)
                    return
            _copy_in_place(file.name, target)
        except OSError as error:
            recovery_name = file.name.removesuffix(".part") + ".recovered"
            os.replace(file.name, recovery_name)
            reason = f"{error.strerror} (the new contents are in {recovery_name!r})"
            raise OSError(error.errno, reason, name) from None
