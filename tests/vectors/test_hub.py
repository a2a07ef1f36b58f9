"""Loads each layout from a hub that runs on loopback."""

import gzip
import hashlib
import http.server
import importlib.util
import io
import json
import os
import pickle
import socket
import threading
import urllib.parse
import zipfile

import huggingface_hub.constants
import numpy as np
import pytest
from safetensors.numpy import save as encode_tensors

from fastw2v import FastText, KeyedVectors, save_facebook_model
from fastw2v.cli import main
from fastw2v.compat import patch_gensim, save_gensim_file, unpatch_gensim
from fastw2v.io import archive
from fastw2v.io.mapping import is_mapped
from fastw2v.vectors.hub.loading import load_gensim_download
from fastw2v.vectors.hub.names import is_hub_name

KEYS = ["king", "queen", "paris"]
VALUES = np.array([[1, 0, 0.5, 0], [1, 0.25, 0.5, 0], [0, 1, 0, 2]], np.float32)
GLOVE = "".join(
    f"{key} {' '.join(map(str, row))}\n" for key, row in zip(KEYS, VALUES, strict=True)
).encode()
BINARY = b"3 4\n" + b"".join(
    key.encode() + b" " + row.tobytes() + b"\n" for key, row in zip(KEYS, VALUES, strict=True)
)
IDS = {key: index for index, key in enumerate(KEYS)}


class HubHandler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server = self.server
        server.request_count += 1
        parts = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path).split("/")[1:]
        is_listing = parts[0] == "api"
        repository = "/".join(parts[2:4] if is_listing else parts[:2])
        files = server.repositories.get(repository)
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        if files is not None and is_listing:
            siblings = [{"rfilename": name} for name in files]
            body = encode_json({"id": repository, "sha": commit, "siblings": siblings})
        else:
            body = (files or {}).get("/".join(parts[4:]))
        self.send_response(404 if body is None else 200)
        if body is None:
            self.send_header("X-Error-Code", "RepoNotFound" if files is None else "EntryNotFound")
            body = b""
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:20] if server.truncates and not is_listing else body)

    do_HEAD = do_GET


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = http.server.HTTPServer(("127.0.0.1", 0), HubHandler)
    vars(server).update(repositories={}, request_count=0, truncates=False)
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    for name, value in {
        "ENDPOINT": endpoint,
        "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_ASSETS_CACHE": str(tmp_path / "assets"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_ETAG_TIMEOUT": 10,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    resolve_host = socket.getaddrinfo

    def resolve_loopback(host, *arguments, **options):
        assert host == "127.0.0.1"
        return resolve_host(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)
    monkeypatch.chdir(tmp_path)
    huggingface_hub.close_session()
    yield server
    huggingface_hub.close_session()
    server.shutdown()
    server.server_close()
    thread.join()


def encode_json(value):
    return json.dumps(value).encode()


def encode_zip(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return data.getvalue()


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def assert_expected(vectors):
    assert vectors.index_to_key == KEYS
    np.testing.assert_array_equal(vectors.vectors, VALUES)


LAYOUTS = {
    "word2vec": {"model.bin": BINARY, "meta.json": b"{}", "README": b"", "LICENSE.txt": b""},
    "gzip": {"data/vectors.txt.gz": gzip.compress(GLOVE), "vocab.txt": b"king"},
    "zip": {"glove.zip": encode_zip({"../glove.txt": GLOVE, "README.txt": b""})},
    "model2vec": {
        "config.json": b"{}",
        "tokenizer.json": encode_json({"model": {"vocab": IDS}}),
        "model.safetensors": encode_tensors(
            {
                "embeddings": VALUES[::-1] / 2,
                "mapping": np.array([2, 1, 0]),
                "weights": np.full(3, 2.0),
            }
        ),
    },
    "staticvectors": {
        "vocab.json": encode_json({"tokens": IDS}),
        "model.safetensors": encode_tensors({"vectors": VALUES}),
    },
    "quantized": {
        "vocab.json": encode_json({"tokens": IDS}),
        "model.safetensors": encode_tensors(
            {
                "vectors": np.array([[0, 0], [1, 0], [2, 2]], np.uint8),
                "codewords": np.stack([VALUES[:, :2], VALUES[:, 2:]]),
            }
        ),
    },
    "static embedding": {
        "0_Static/tokenizer.json": encode_json({"model": {"vocab": [[key, -1] for key in KEYS]}}),
        "0_Static/model.safetensors": encode_tensors({"embedding.weight": VALUES.astype("f2")}),
    },
    "word embeddings": {
        "0_Words/whitespacetokenizer_config.json": encode_json({"vocab": KEYS}),
        "0_Words/model.safetensors": encode_tensors({"emb_layer.weight": VALUES}),
        "0_Words/pytorch_model.bin": b"",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_converts_once_and_then_needs_no_network(hub, layout):
    hub.repositories["owner/name"] = LAYOUTS[layout]
    vectors = KeyedVectors.from_pretrained("owner/name")
    assert_expected(vectors)
    assert is_mapped(vectors.vectors)
    vectors.vectors[:] = 0
    hub.request_count = 0
    assert_expected(KeyedVectors.from_pretrained("owner/name"))
    assert hub.request_count == 0


def test_fasttext_model_keeps_subwords(hub, tmp_path):
    model = FastText([KEYS] * 5, vector_size=4, bucket=50, sample=0)
    save_facebook_model(model, tmp_path / "model.bin")
    hub.repositories["owner/name"] = {"model.bin": (tmp_path / "model.bin").read_bytes()}
    vectors = KeyedVectors.from_pretrained("owner/name")
    np.testing.assert_allclose(vectors[["king", "kings"]], model.wv[["king", "kings"]], atol=1e-6)


def test_familiar_name_loads_gensim_pickle_with_side_file(hub, tmp_path):
    (directory := tmp_path / "repository").mkdir()
    path = directory / "glove-twitter-25.model"
    save_gensim_file(KeyedVectors.from_arrays(KEYS, VALUES), path, separately=["vectors"])
    hub.repositories["fse/glove-twitter-25"] = read_files(directory)
    assert len(read_files(directory)) == 2
    assert_expected(load_gensim_download("glove-twitter-25"))
    assert_expected(
        KeyedVectors.load_word2vec_format(load_gensim_download("glove-twitter-25", True))
    )
    with pytest.raises(ValueError, match=r"one of glove-wiki-gigaword-50.*got 'text8'"):
        load_gensim_download("text8")


@pytest.mark.skipif(
    bool(importlib.util.find_spec("gensim")), reason="gensim has its own downloader"
)
def test_supplied_downloader_returns_the_patchs_vectors(hub):
    hub.repositories["fse/glove-twitter-25"] = {"vectors.txt": GLOVE}
    patch_gensim()
    try:
        import gensim.downloader

        vectors = gensim.downloader.load("glove-twitter-25")
        assert type(vectors) is gensim.models.KeyedVectors
    finally:
        unpatch_gensim()
    assert_expected(vectors)


def test_pickle_cannot_run_code(hub, tmp_path):
    class DirectoryCreator:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "created"),)

    hub.repositories["owner/name"] = {"vectors.model": pickle.dumps(DirectoryCreator())}
    with pytest.raises(ValueError, match="mkdir"):
        KeyedVectors.from_pretrained("owner/name")
    assert not (tmp_path / "created").exists()


def test_binary_key_with_truncated_character_is_escaped(hub):
    hub.repositories["owner/name"] = {"model.bin": BINARY.replace(b"paris", b"pari\xc3")}
    assert KeyedVectors.from_pretrained("owner/name").index_to_key[2] == "pari\\xc3"


def test_several_files_and_members_are_listed(hub, tmp_path):
    data = encode_zip({"1d.txt": b"king 1\n", "4d.txt": GLOVE})
    hub.repositories["owner/name"] = {"a.zip": data, "b.bin": BINARY}
    for arguments, message in [
        ((), "several files of vectors: 'a.zip', 'b.bin'; pass filename="),
        (("c.bin",), "no file 'c.bin'; it has 'a.zip', 'b.bin'"),
        (("a.zip",), "'1d.txt', '4d.txt'; pass member="),
        (("b.bin", "4d.txt"), "needs a zip file"),
    ]:
        with pytest.raises(ValueError, match=message):
            KeyedVectors.from_pretrained("owner/name", *arguments)
    assert KeyedVectors.from_pretrained("owner/name", "a.zip", "1d.txt").vector_size == 1
    assert_expected(KeyedVectors.from_pretrained("owner/name", "a.zip", "4d.txt"))
    (tmp_path / "a.zip").write_bytes(data)
    assert_expected(KeyedVectors.load_word2vec_format("a.zip", member="4d.txt"))
    with pytest.raises(ValueError, match=r"no member '9d\.txt'"):
        KeyedVectors.load_word2vec_format("a.zip", member="9d.txt")


@pytest.mark.parametrize(
    ("files", "error", "message"),
    [
        (None, FileNotFoundError, "no repository 'owner/name'"),
        ({"README.md": b""}, ValueError, "no known file of word vectors among: 'README.md'"),
        ({"config.json": b'{"num_hidden_layers": 6}'}, ValueError, "is a transformer"),
        ({"model.safetensors": b"\0" * 9, "vocab.json": b"{}"}, ValueError, "not a readable table"),
        ({"a.zip": b"PK"}, ValueError, "corrupt or truncated"),
    ],
)
def test_unusable_repository_names_the_cause(hub, files, error, message):
    hub.repositories["owner/name"] = files
    with pytest.raises(error, match=message):
        KeyedVectors.from_pretrained("owner/name")


def test_interruptions_leave_nothing_that_loads(hub, tmp_path, monkeypatch):
    def interrupt_write(array):
        raise KeyboardInterrupt
        yield

    hub.repositories["owner/name"] = LAYOUTS["zip"]
    hub.truncates = True
    with monkeypatch.context() as patch:
        patch.setattr("time.sleep", lambda _: None)  # The client waits between retries.
        with pytest.raises(OSError, match="cannot download"):
            KeyedVectors.from_pretrained("owner/name")
        hub.truncates = False
        patch.setattr(archive, "iterate_blocks", interrupt_write)
        with pytest.raises(KeyboardInterrupt):
            KeyedVectors.from_pretrained("owner/name")
    assert {path.suffix for path in (tmp_path / "assets").rglob("*.*")} <= {".lock"}
    assert_expected(KeyedVectors.from_pretrained("owner/name"))


def test_refresh_loads_newer_files(hub):
    hub.repositories["owner/name"] = {"vectors.txt": b"king 1\n"}
    KeyedVectors.from_pretrained("owner/name")
    hub.repositories["owner/name"] = {"vectors.txt": GLOVE}
    assert len(KeyedVectors.from_pretrained("owner/name")) == 1
    assert_expected(KeyedVectors.from_pretrained("owner/name", refresh=True))


def test_commands_take_names(hub, tmp_path, capsys):
    hub.repositories["owner/name"] = {"a.zip": encode_zip({"1d.txt": b"king 1\n", "4d.txt": GLOVE})}
    hub.repositories["owner/plain"] = LAYOUTS["word2vec"]
    assert main(["similar", "owner/name", "king"]) == 1
    assert "'1d.txt', '4d.txt'; pass --member" in capsys.readouterr().err
    assert main(["info", "owner/name", "--member", "4d.txt"]) == 0
    assert main(["convert", "owner/name", "--member", "4d.txt", "-o", "out.txt"]) == 0
    assert_expected(KeyedVectors.load_word2vec_format("out.txt"))
    (tmp_path / "text").write_text("king queen paris\n" * 5)
    assert main(["train", "text", "--pretrained", "owner/plain", "--freeze", "-o", "new.txt"]) == 0
    assert_expected(KeyedVectors.load_word2vec_format("new.txt"))


def test_mistyped_path_is_not_a_hub_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    paths = ["data/vectors", "other/vectors.txt", "other/v.gz", "vectors", "../x", "a/b/c", "-"]
    assert not any(map(is_hub_name, paths))
    assert all(map(is_hub_name, ["owner/glove.6B", "glove-twitter-25"]))
