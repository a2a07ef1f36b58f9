"""Downloads pretrained vectors, and converts them once to a native file in the hub's cache."""

import contextlib
import hashlib
import os
import posixpath
import shutil
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastw2v._runtime.logger import log_info
from fastw2v._runtime.optional_imports import import_extra
from fastw2v.io import archive
from fastw2v.io.compression import open_decompressor
from fastw2v.io.files import open_raw_input, strip_compression_extension
from fastw2v.vectors.hub import names, tensors
from fastw2v.vectors.keyed_vectors import KeyedVectors
from fastw2v.vectors.loading import get_stored_vectors, load_stored_object


class _Request(NamedTuple):
    """Everything that the converted file depends on."""

    repository: str
    filename: str | None
    member: str | None
    revision: str
    encoding: str
    unicode_errors: str | None


def _import_module(name: str) -> Any:
    return import_extra(name, "hub", "loading pretrained vectors")


def fetch_pretrained(
    name: str,
    filename: str | None = None,
    member: str | None = None,
    revision: str | None = None,
    encoding: str = "utf-8",
    unicode_errors: str | None = None,
    refresh: bool = False,
) -> str:
    """Returns the path of the native file. See `KeyedVectors.from_pretrained`."""
    repository = names.resolve_repository(name)
    request = _Request(repository, filename, member, revision or "main", encoding, unicode_errors)
    hub = _import_module("huggingface_hub")
    assets_directory = _import_module("huggingface_hub.constants").HF_ASSETS_CACHE
    directory = hub.cached_assets_path(
        "fastw2v", repository, "vectors", assets_dir=assets_directory
    )
    digest = hashlib.sha256(archive.encode_json(request).tobytes()).hexdigest()
    path = os.path.join(directory, f"{digest[:16]}.fw2v")
    if os.path.exists(path) and not refresh:
        return path
    # Of several processes that start together, one converts and the others wait for its file.
    with _import_module("filelock").FileLock(f"{path}.lock"):
        if refresh or not os.path.exists(path):
            with _open_scratch_directory(f"{path}.unpacked") as scratch_directory:
                with _translate_hub_errors(repository):
                    files = _download_files(request)
                log_info(f"converting {repository} to {path}")
                _read_vectors(request, files, scratch_directory).save(path)
    return path


def load_gensim_download(
    name: str, return_path: bool = False, cls: type[KeyedVectors] = KeyedVectors
) -> KeyedVectors | str:
    """Implements `gensim.downloader.load` for its word vectors.

    Args:
        name: One of `FAMILIAR_NAMES`, or a repository.
        return_path: Returns a file in the format that gensim's has: word2vec binary for Google
            News, and otherwise word2vec text.
        cls: The class of the result.
    """
    vectors = cls.from_pretrained(name)
    if not return_path:
        return vectors
    is_binary = "google-news" in name
    path = os.path.splitext(fetch_pretrained(name))[0] + (".bin" if is_binary else ".txt")
    if not os.path.exists(path):
        vectors.save_word2vec_format(path, binary=is_binary)
    return path


@contextlib.contextmanager
def _open_scratch_directory(path: str) -> Iterator[str]:
    """The name is fixed, so that the next run removes what a killed one left."""
    shutil.rmtree(path, ignore_errors=True)
    os.mkdir(path)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def _translate_hub_errors(repository: str) -> Iterator[None]:
    errors = _import_module("huggingface_hub.errors")
    try:
        yield
    except errors.GatedRepoError:
        raise
    except errors.RepositoryNotFoundError as error:
        raise FileNotFoundError(
            f"the hub has no repository {repository!r}; if it is private, set HF_TOKEN"
        ) from error
    except (errors.HTTPError, errors.OfflineModeIsEnabled) as error:
        reason = " ".join(str(error).split())
        raise ConnectionError(f"cannot download {repository!r}: {reason}") from error


def _download_files(request: _Request) -> list[str]:
    """Returns the local paths of the file of vectors, and then of the files that it needs."""
    hub = _import_module("huggingface_hub")
    revision = request.revision

    def download_file(path: str) -> str:
        return str(hub.hf_hub_download(request.repository, path, revision=revision))

    if request.filename and request.filename.lower().endswith(".zip"):
        return [download_file(request.filename)]  # Its other members then load offline too.
    info = hub.HfApi().model_info(request.repository, revision=revision)
    revision = info.sha or revision  # Every file comes from one commit.
    paths = [sibling.rfilename for sibling in info.siblings or ()]
    if "config.json" in paths and request.filename is None:
        tensors.reject_transformer(download_file("config.json"), request.repository)
    selected = names.select_file(request.repository, paths, "filename", request.filename)
    if request.member is not None and not selected.lower().endswith(".zip"):
        raise ValueError(f"member={request.member!r} needs a zip file, got {selected!r}")
    companions = names.list_side_files(selected, paths)
    if selected.endswith(".safetensors"):
        siblings = (
            posixpath.join(posixpath.dirname(selected), n) for n in tensors.VOCABULARY_FILES
        )
        companions = [path for path in siblings if path in paths][:1]
    return list(map(download_file, [selected, *companions]))


def _extract_member(path: str, member: str | None, directory: str) -> str:
    """Unpacks one member and its side files, without their directories, and returns its path."""
    try:
        with zipfile.ZipFile(path) as zip_file:
            members = [name for name in zip_file.namelist() if not name.endswith("/")]
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is corrupt or truncated: {error}") from None
    member = members[0] if member is None and len(members) == 1 else member
    member = names.select_file(os.path.basename(path), members, "member", member)
    for name in [*names.list_side_files(member, members), member]:
        output = os.path.join(directory, os.path.basename(name))
        with (
            open_raw_input(path) as raw,
            open_decompressor(raw, path, name) as source,
            open(output, "wb") as destination,
        ):
            shutil.copyfileobj(source, destination)
    return output


def _read_vectors(request: _Request, files: list[str], scratch_directory: str) -> KeyedVectors:
    path = files[0]
    if path.lower().endswith(".zip"):
        path = _extract_member(path, request.member, scratch_directory)
    uncompressed_path = strip_compression_extension(path)
    pickle_mmap = "r" if uncompressed_path == path else None
    # A mapped native file's checksum would not be verified.
    stored = load_stored_object(path, request.encoding, pickle_mmap, subword_mmap=None)
    if stored is not None:
        return get_stored_vectors(stored, path)
    if path.endswith(".safetensors"):
        if len(files) < 2:
            raise ValueError(f"{path} needs one of {', '.join(tensors.VOCABULARY_FILES)} beside it")
        return tensors.read_tensor_table(path, files[1])
    # word2vec.c truncates a long word, possibly inside a character.
    default_errors = "backslashreplace" if uncompressed_path.endswith(".bin") else "strict"
    return KeyedVectors.load_word2vec_format(
        path, encoding=request.encoding, unicode_errors=request.unicode_errors or default_errors
    )
