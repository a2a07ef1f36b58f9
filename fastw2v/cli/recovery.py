"""Saves a trained model elsewhere when its output or its checkpoint cannot be written."""

import contextlib
import os
from collections.abc import Callable, Iterator

from fastw2v.cli.messages import USER_ERRORS
from fastw2v.cli.paths import STANDARD_STREAM


@contextlib.contextmanager
def recover_on_error(save: Callable[[str], None], output: str) -> Iterator[None]:
    """Calls `save_recovery_file` if the block raises a user error, which then propagates."""
    try:
        yield
    except USER_ERRORS as error:
        save_recovery_file(save, output, error)
        raise


def save_recovery_file(save: Callable[[str], None], output: str, error: BaseException) -> None:
    """Writes a native file in the first directory that accepts it, and notes its path on `error`.

    Args:
        save: Writes the native format to a path.
        output: The path that could not be written. Its directory is tried first.
        error: The failure.
    """
    import tempfile

    output = os.path.expanduser(output)
    is_stream = output == STANDARD_STREAM or (os.path.exists(output) and not os.path.isfile(output))
    directories = [] if is_stream else [os.path.dirname(output), os.curdir]
    with contextlib.suppress(OSError):
        directories.append(tempfile.gettempdir())
    directories.append(os.path.expanduser("~"))
    for directory in directories:
        with contextlib.suppress(*USER_ERRORS):
            name = f"recovered-{os.urandom(4).hex()}.fw2v"
            path = os.path.abspath(os.path.join(directory, name))
            save(path)
            error.add_note(f"the training result is saved in {path}, which fastw2v convert reads")
            return
    error.add_note(f"the training result could not be saved in any of {directories!r} either")
