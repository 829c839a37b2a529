import json
import os
import shutil
import socket
import sys
import time
from pathlib import Path

import nbformat
import pytest

os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

ROOT = Path(__file__).parent.parent
TINY = {"epochs": 2, "train_per_class": 24, "test_per_cell": 8, "width": 4, "batch_size": 32}
HOSTILE = "</script><b>$x$"
HOSTILE_PAGE = f"""
import numpy as np, hsb_core as hsb
from hsb_book import figures
pixels = np.random.default_rng(0).integers(0, 256, (20, 8, 8))
own = hsb.from_arrays(pixels, np.arange(20) % 2, classes=[{HOSTILE!r}, "plain"], name={HOSTILE!r})
result = hsb.run(hsb.Coupling(["patch", own], {{0: [0], 1: [1]}}), "mlp", overrides={{"epochs": 1, "width": 4}})
hsb.Page("names").show("all", hsb.ConfusionExplorer(result), figures.scores([result]))
"""
BOOK_PAGES = [
    "notebooks/fig6",
    "notebooks/fig9",
    "notebooks/slabs_fig3",
    "notebooks/slabs_fig6",
    "notebooks/playground",
    "book/method",
    "names",
    "book/glossary",
    "book/commands",
    "book/api",
]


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


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield chromium
        chromium.close()


def write_notebook(path, code, *tags):
    cells = [nbformat.v4.new_markdown_cell("# A page"), nbformat.v4.new_code_cell(code, metadata={"tags": list(tags)})]
    metadata = nbformat.read(ROOT / "notebooks/fig1.ipynb", 4).metadata
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)


def start_book(root, first, *pages):
    """The real sources, with a shorter table of contents. Links to pages that are left out are then no error."""
    from hsb_core.cli import main

    assert main(["init", str(root)]) == 0
    (root / "_toc.yml").write_text(
        json.dumps({"format": "jb-book", "root": first, "chapters": [{"file": p} for p in pages]})
    )
    with (root / "_config.yml").open("a") as config:
        config.write("    suppress_warnings: [myst.xref_missing, toc.excluded]\n")
    return root


@pytest.fixture(scope="session")
def book(tmp_path_factory):
    """Built once by each worker that asks for it: mark its users `xdist_group("book")`."""
    from hsb_core.cli import main

    root = start_book(tmp_path_factory.mktemp("mon livre é"), "book/index", *BOOK_PAGES, "book/bibliography")
    write_notebook(root / "names.ipynb", HOSTILE_PAGE, "figure")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HSB_HOME", str(tmp_path_factory.mktemp("home")))
        assert main(["book", str(root)]) == 0
    return root


@pytest.fixture
def open_file(browser):
    """Opens an HTML file. No page may ask for anything but files, or throw."""
    trouble, contexts = [], []

    def open_page(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or trouble.append(r.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not trouble


@pytest.fixture
def visit(book, open_file):
    """Opens a built page."""
    return lambda name, **options: open_file(book / f"_build/html/{name}.html", **options)


@pytest.fixture
def show(open_file, tmp_path):
    """Opens a widget that has saved itself as a file."""

    def open_widget(widget, **options):
        widget.save_html(tmp_path / "widget.html")
        return open_file(tmp_path / "widget.html", **options)

    return open_widget
