import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

ROOT = Path(__file__).parent.parent
TINY = {"epochs": 2, "train_per_class": 24, "test_per_cell": 8, "width": 4, "batch_size": 32}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty store and no datasets, and can reach no mirror."""
    monkeypatch.setenv("HSB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HSB_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("HSB_BOOK", raising=False)
    monkeypatch.setattr("hsb_core.runs.store._usual", [])
    monkeypatch.setattr("hsb_core.data.datasets.PAUSE", 0)
    monkeypatch.setattr("hsb_core.data.datasets.MIRRORS", {"mnist": ["absent://{}"], "cifar10": ["absent://{}"]})
    return tmp_path / "home"


def unavailable(reason):
    """Skip for want of a system program, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("HSB_NO_SKIPS") else pytest.skip)(reason)


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return path or unavailable(f"{name} is not installed")


def write_folder(root, sizes, side=12, seed=0):
    """A folder of class folders with distinct random images; `sizes` maps a relative folder to their number."""
    import numpy as np  # after the thread limit above
    from PIL import Image

    rng = np.random.default_rng(seed)
    for k, (name, count) in enumerate(sizes.items()):
        (root / name).mkdir(parents=True)
        for number in range(count):
            pixels = rng.integers(0, 60, (side, side, 3)) + 60 * (k % 4)
            Image.fromarray(pixels.astype(np.uint8)).save(root / name / f"{number}.png")
    return root


def noise(seed, classes=2):
    """A level of random images, under the default name."""
    import numpy as np

    import hsb_core as hsb

    return hsb.from_arrays(np.random.default_rng(seed).integers(0, 256, (20, 8, 8)), np.arange(20) % classes)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def sets(overrides):
    return [word for name, value in overrides.items() for word in ("--set", f"{name}={value}")]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield chromium
        chromium.close()
