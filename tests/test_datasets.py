"""The loaders, on small files in the official formats and a loopback server."""

import gzip
import hashlib
import http.server
import io
import pickle
import tarfile
import threading
import time
from functools import partial

import numpy as np
import pytest

import hsb_core as hsb
from hsb_core.cli import main
from hsb_core.data import datasets, sample

RNG = np.random.default_rng(0)
PHOTOS, DIGITS = RNG.integers(0, 256, (6, 2, 3072), np.uint8), RNG.integers(0, 256, (2, 3, 1, 28, 28), np.uint8)
MNIST = dict(
    zip(datasets.MNIST_FILES, [x for d in DIGITS for x in (bytes(16) + d.tobytes(), bytes(8) + b"\1\2\3")], strict=True)
)
BINARY = {
    name: np.insert(x, 0, k, axis=1).tobytes()
    for k, (name, x) in enumerate(zip(datasets.CIFAR_BINARY, PHOTOS, strict=True))
}
PYTHON = {name: pickle.dumps({"data": PHOTOS[k], "labels": [k, k]}, 2) for k, name in enumerate(datasets.CIFAR_PYTHON)}


def tar(folder, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


ARCHIVES = {f"{name}.gz": gzip.compress(content) for name, content in MNIST.items()}
ARCHIVES["cifar-10-python.tar.gz"] = tar("cifar-10-batches-py", PYTHON)


def put(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    for table, files in (
        ("MNIST_FILES", MNIST),
        ("CIFAR_BINARY", BINARY),
        ("CIFAR_PYTHON", PYTHON),
        ("ARCHIVES", ARCHIVES),
    ):
        monkeypatch.setattr(datasets, table, {name: f"md5:{hashlib.md5(x).hexdigest()}" for name, x in files.items()})
    return tmp_path / "data"


@pytest.fixture
def server(tmp_path):
    tries = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/silent"):
                return time.sleep(1)
            if self.path.startswith("/picky"):  # refuses a library's name, and is busy at the first try
                tries.append(self.path)
                if "python" in self.headers["User-Agent"] or tries.count(self.path) == 1:
                    return self.send_error(503)
                self.path = self.path.replace("picky", "good")
            return super().do_GET()

    put(tmp_path / "served/good", ARCHIVES)
    put(tmp_path / "served/wrong", dict.fromkeys(ARCHIVES, b"<html>"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield lambda *folders: [f"http://127.0.0.1:{httpd.server_port}/{folder}/{{}}" for folder in folders]
        httpd.shutdown()


def check_cifar():
    splits = datasets.load("cifar10")
    assert np.array_equal(splits["train"][0], PHOTOS[:5].reshape(10, 3, 32, 32))
    assert splits["train"][1].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert np.array_equal(splits["test"][0], PHOTOS[5].reshape(2, 3, 32, 32))


@pytest.mark.parametrize(
    ("folder", "files"),
    [
        ("cifar-10-batches-bin", BINARY),
        ("cifar-10-batches-py", PYTHON),
        ("", ARCHIVES),
        ("", {"cifar-10-binary.tar.gz": tar("cifar-10-batches-bin", BINARY)}),
    ],
)
def test_every_form_of_cifar_is_reused(root, folder, files):
    put(root / folder, files)
    check_cifar()


@pytest.mark.parametrize(("folder", "files"), [("MNIST/raw", MNIST), ("MNIST/raw", ARCHIVES), ("", ARCHIVES)])
def test_every_form_of_mnist_is_reused(root, folder, files):
    put(root / folder, files)
    images, labels = datasets.load("mnist")["test"]
    assert np.array_equal(images, DIGITS[1])
    assert labels.tolist() == [1, 2, 3]


def test_download_passes_over_bad_mirrors(server, monkeypatch, capsys):
    monkeypatch.setattr(datasets, "TIMEOUT", 0.5)
    monkeypatch.setattr(
        datasets, "MIRRORS", {"mnist": server("picky"), "cifar10": server("silent", "no", "wrong", "good")}
    )
    assert main(["data"]) == 0
    assert "cifar10: 10 train, 2 test" in capsys.readouterr().out
    check_cifar()


def test_a_failed_download_says_where_to_put_which_file(server, root, monkeypatch, home):
    monkeypatch.setattr(datasets, "MIRRORS", {"cifar10": server("wrong", "no")})
    with pytest.raises(
        hsb.HSBError, match=f"checksum was wrong; HTTP 404.*cifar-10-python.tar.gz and put it in {root}"
    ):
        hsb.run("cifar-baseline", profile="standard", seed=77)
    assert not list(root.glob("*.gz")) + list(home.rglob("*.npz"))


@pytest.mark.parametrize(
    ("dataset", "folder", "files", "name"),
    [
        ("mnist", "MNIST/raw", MNIST, "t10k-images-idx3-ubyte"),
        ("mnist", "MNIST/raw", ARCHIVES, "train-images-idx3-ubyte.gz"),
        ("cifar10", "cifar-10-batches-bin", BINARY, "data_batch_3.bin"),
        ("cifar10", "", ARCHIVES, "cifar-10-python.tar.gz"),
    ],
)
def test_a_truncated_file_is_named_and_kept(root, dataset, folder, files, name):
    put(root / folder, files | {name: files[name][:-900]})
    with pytest.raises(hsb.HSBError, match=f"{name} is truncated"):
        datasets.load(dataset)
    assert (root / folder / name).read_bytes() == files[name][:-900]


@pytest.mark.parametrize(
    ("name", "digest"), [("mnist", "6dae3f258f26a52de1ce414c4ed98804"), ("cifar10", "12211c7a739591ace9c5494d2466152f")]
)
def test_the_embedded_sample_is_lossless(name, digest):
    """The digests were taken from the official files: 400 training and then 100 test images of each class."""
    splits = sample.load(name)
    assert hashlib.md5(np.concatenate([splits["train"], splits["test"]], 1).tobytes()).hexdigest() == digest
