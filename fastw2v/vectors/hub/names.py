"""Maps names to repositories, and selects a repository's file of vectors."""

import os
import posixpath
import re
from collections.abc import Collection

from fastw2v.io.files import strip_compression_extension

# gensim's downloader names. The fse project hosts each under the same name.
FAMILIAR_NAMES = (
    *(f"glove-wiki-gigaword-{size}" for size in (50, 100, 200, 300)),
    *(f"glove-twitter-{size}" for size in (25, 50, 100, 200)),
    "word2vec-google-news-300",
    "fasttext-wiki-news-subwords-300",
)

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_VECTOR_EXTENSIONS = (
    *(".bin", ".vec", ".txt", ".w2v", ".emb", ".zip", ".fw2v", ".safetensors"),
    *(".model", ".kv", ".wordvectors", ".gensim"),
)
_OTHER_DATA_EXTENSIONS = (".csv", ".tsv", ".npy", ".parquet", ".pq", ".pkl", ".ftz", ".json")
# Files that have one of those extensions, and are never word vectors.
_AUXILIARY_FILE = re.compile(
    r"(readme|licen[cs]e|copying|citation|requirements|vocab|merges|pytorch_model|training_args"
    r"|openvino_model|tokenizer|spiece|sentencepiece)(\W.*)?|\..*",
    re.IGNORECASE,
)
_MAX_LISTED_FILES = 30


def resolve_repository(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, got {name!r:.60}; for a local file, use load")
    if name in FAMILIAR_NAMES:
        return f"fse/{name}"
    if not _REPOSITORY.fullmatch(name):
        raise ValueError(
            f"name must be 'owner/repository' or one of {', '.join(FAMILIAR_NAMES)}, "
            f"got {name!r:.100}"
        )
    return name


def is_hub_name(text: str) -> bool:
    """Returns whether a command's argument names a repository. A mistyped path is not sent out."""
    if os.path.lexists(text):
        return False
    if text in FAMILIAR_NAMES:
        return True
    is_path = (
        os.path.lexists(os.path.dirname(text))
        or strip_compression_extension(text) != text
        or text.lower().endswith(_VECTOR_EXTENSIONS + _OTHER_DATA_EXTENSIONS)
    )
    return not is_path and _REPOSITORY.fullmatch(text) is not None


def _is_candidate(path: str) -> bool:
    name = posixpath.basename(path)
    stem = strip_compression_extension(name)
    # A name such as "vectors.gz" has no other extension.
    has_extension = stem.lower().endswith(_VECTOR_EXTENSIONS) or (stem != name and "." not in stem)
    return has_extension and not _AUXILIARY_FILE.fullmatch(name)


def select_file(source: str, paths: Collection[str], parameter: str, requested: str | None) -> str:
    """Returns `requested`, or else the only candidate. Errors list the choices."""
    candidates = sorted(filter(_is_candidate, paths))
    if requested is None and len(candidates) == 1:
        return candidates[0]
    if requested is not None and requested in paths:
        return requested
    choices = candidates or sorted(paths)
    listed = ", ".join(f"{path!r:.100}" for path in choices[:_MAX_LISTED_FILES])
    listed += ", ..." * (len(choices) > _MAX_LISTED_FILES)
    if requested is not None:
        raise ValueError(f"{source} has no file {requested!r}; it has {listed}")
    problem = "several files of vectors" if candidates else "no known file of word vectors among"
    raise ValueError(f"{source} has {problem}: {listed or '(none)'}; pass {parameter}=...")


def list_side_files(path: str, paths: Collection[str]) -> list[str]:
    """Returns the arrays that gensim saves beside the pickle `path`."""
    return [
        name for name in paths if name.startswith(f"{path}.") and name.endswith((".npy", ".npz"))
    ]
