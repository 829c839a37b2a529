import os
import shutil
import sys
from pathlib import Path

import pytest

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and equal counts need equal threads
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

ROOT = Path(__file__).parent.parent
TINY = {"epochs": 2, "train_per_class": 24, "test_per_cell": 8, "width": 4, "batch_size": 32}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has an empty store and no datasets, and can reach no mirror."""
    monkeypatch.setenv("HSB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HSB_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("HSB_BOOK", raising=False)
    monkeypatch.setattr("hsb_core.data.datasets.MIRRORS", {"mnist": ["absent://{}"], "cifar10": ["absent://{}"]})
    return tmp_path / "home"


def program(name):
    """The path of a system program. Without it the test skips, except in CI, which installs them all."""
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("HSB_NO_SKIPS") else pytest.skip)(f"{name} is not installed")
    return path
