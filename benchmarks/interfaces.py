"""Wall time and peak memory of what users call, each in a new process with a scratch store."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from PIL import Image

ROOT = Path(__file__).parent.parent
FIGURE_5 = "papermill notebooks/fig5.ipynb out.ipynb -p seed 3"
HEAD = ["What", "Seconds", "Peak memory, GB"]
# A process inherits its parent's peak memory, so each command is started from this small one.
STOPWATCH = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = os.environ | {"HSB_HOME": str(folder / "home"), "HSB_QUIET": "1", "PATH": path}

    def once(self, command: str) -> tuple[float, float]:
        """A command that prints "took N" is timed by that, so that it can leave out its preparation."""
        words = [sys.executable, "-c", STOPWATCH, *shlex.split(command)]
        done = subprocess.run(words, cwd=self.folder, env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        *lines, last = done.stdout.splitlines()
        seconds, memory = map(float, last.split())
        own = [float(line[5:]) for line in lines if line.startswith("took ")]
        return median(own) if own else seconds, memory / (1e9 if sys.platform == "darwin" else 1e6)

    def row(self, title: str, command: str, repeats: int = 1) -> list[str]:
        seconds, memory = map(median, zip(*(self.once(command) for _ in range(repeats)), strict=True))
        return [title, f"{seconds:.{3 if seconds < 0.1 else 2 if seconds < 10 else 0}f}", f"{memory:.2f}"]

    def python(self, title: str, setup: str, *timed: str) -> list[str]:
        lines = [f"t = time.perf_counter(); {code}; print('took', time.perf_counter() - t)" for code in timed]
        return self.row(title, shlex.join(["python", "-c", "\n".join(["import time, hsb_core as hsb", setup, *lines])]))


def _write_images(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        (folder / str(number % 4)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (64, 64, 3), np.uint8)).save(folder / f"{number % 4}/{number}.jpg")


def everyday(bench: Bench) -> Iterator[list[str]]:
    yield HEAD
    bench.once("hsb init .")
    yield bench.row("`import hsb_core`", "python -c 'import hsb_core'", 5)
    yield bench.row("`hsb --help`", "hsb --help", 5)
    yield bench.row("`import torch`, for comparison", "python -c 'import torch'", 3)
    yield bench.row("Figure 5 at `quick`, trained", FIGURE_5)
    yield bench.row("Figure 5, stored", FIGURE_5, 3)
    yield bench.row("Figure 14, published", "papermill notebooks/fig14.ipynb out.ipynb -p profile standard -p seeds 3")
    yield bench.row("`hsb run`, stored", "hsb run mnist-cifar --seed 3", 5)
    yield bench.row("`hsb claims`", "hsb claims", 3)
    yield bench.row("Slab figure 4 at `quick`, 18 runs trained", "papermill notebooks/slabs_fig4.ipynb out.ipynb")
    yield bench.python("DFR at `quick`", "result = hsb.run('mnist-cifar', seed=3)", "hsb.dfr(result)")
    wide = "result = hsb.run('mnist-cifar', 'mlp', 'standard', overrides={'epochs': 2})"
    yield bench.python("DFR on the full data and 512 features", wide, "hsb.dfr(result)")
    for name in ("mnist-cifar", "corrupted-cifar"):
        setup = f"editor = hsb.CouplingEditor('{name}'); drafts = [editor.draft | {{'n': n}} for n in range(5)]"
        yield bench.python(f"Editor's answer to a toggle, `{name}`", setup, *["editor.draft = drafts.pop()"] * 5)
    build = "[part.images for part in hsb.get_coupling('corrupted-cifar').build('paper')]"
    yield bench.python("Every image of the full `corrupted-cifar` sets", "", build)
    for count in (5_000, 50_000):
        _write_images(bench.folder / f"{count}", count)
        yield bench.python(f"Reading a folder of {count:,} JPEGs", "", f"hsb.Coupling(['./{count}'], range(4)).build()")
    yield bench.row("Ten labels at `quick`", "hsb run half-inverted-mnist")
    yield bench.row("Three levels at `quick`", "hsb run patch-mnist-cifar")
    yield bench.row("`image_size=64`, 6 epochs", "hsb run mnist-cifar --set image_size=64 --set epochs=6")
    own = "import torchvision; factory = lambda _, n: torchvision.models.shufflenet_v2_x0_5(num_classes=n)"
    yield bench.python(
        "An own ShuffleNet, 6 epochs",
        own,
        "hsb.run('mnist-cifar', factory, overrides={'layout': 'stacked', 'epochs': 6})",
    )
    yield bench.row("`hsb book`, from nothing", "hsb book")
    yield bench.row("`hsb book`, unchanged", "hsb book", 3)
    largest = max((bench.folder / "_build/html").rglob("*.html"), key=lambda page: page.stat().st_size)
    yield [f"The largest page, `{largest.stem}`, is {largest.stat().st_size / 1e6:.2f} MB", "", ""]


def whole_runs(bench: Bench) -> Iterator[list[str]]:
    """The paper's protocol from start to end: minutes on a GPU, and days on a CPU."""
    yield HEAD
    bench.once("hsb data")
    yield bench.row("`mnist-cifar` at `paper`", "hsb run mnist-cifar --profile paper --retrain")
    yield bench.row("All of Du's experiments, one seed", "hsb sweep all --profile paper --store du")
    yield bench.row("All slab studies at `paper`", "hsb sweep slabs --profile paper --store slabs")
