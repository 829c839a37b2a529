"""What users call, on an idle machine and beside one busy process. Every time is of a new process and store."""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.interfaces import FIGURE_5, Bench
from hsb_core.runs.store import read

TRAINED = "hsb run mnist-cifar --seed 3"
IN_EDITOR = """editor = hsb.CouplingEditor(seed=3)
editor._command(None, {'action': 'train', 'model': 'resnet18'}, None)
editor._thread.join()"""
STANDARD = "hsb run mnist-cifar --profile standard --set data=sample --set train_per_class=1000 --set epochs=2"


def _python(code: str) -> str:
    return shlex.join(["python", "-c", f"import hsb_core as hsb\n{code}"])


COMMANDS = {
    "Figure 5 at `quick`": FIGURE_5,
    "`hsb run` at `quick`": TRAINED,
    "The editor's Train": _python(IN_EDITOR),
    "64 steps at `standard`, and the test": STANDARD,
    "A slab run at `quick`": "hsb run lms5",
    "A sweep of four MLPs": "hsb sweep mnist-cifar --model mlp --seeds 0-3",
}
ANALYSES = {"DFR at `quick`": "dfr", "Probes at `quick`": "probes"}


@contextmanager
def _load(after: float) -> Iterator[None]:
    process = subprocess.Popen([sys.executable, "-c", f"import time\ntime.sleep({after})\nwhile True: pass"])
    try:
        yield
    finally:
        process.kill()
        process.wait()


def _timed(bench: Bench, command: str, marked: str = "seed") -> tuple[float, str]:
    """The seconds, and the arrays that the command stores. Results with `marked` in their name are removed first."""
    for path in bench.folder.glob(f"home/results/*{marked}*"):
        path.unlink()
    seconds, _ = bench.once(command)
    files = sorted(bench.folder.glob(f"home/results/*{marked}*"))
    return seconds, json.dumps([{k: v.tolist() for k, v in read(path).arrays.items()} for path in files])


def _row(bench: Bench, title: str, command: str, marked: str = "seed") -> list[str]:
    idle, expected = _timed(bench, command, marked)
    loaded = []
    for after in (0, idle / 2):
        with _load(after):
            loaded.append(_timed(bench, command, marked))
    same = all(found == expected for _, found in loaded)
    return [title, f"{idle:.1f}", *(f"{seconds / idle:.2f}×" for seconds, _ in loaded), "yes" if same else "NO"]


def rows(bench: Bench) -> Iterator[list[str]]:
    yield ["What", "Idle, seconds", "Busy throughout", "Busy from halfway", "Same result"]
    bench.once("hsb init .")
    for title, command in COMMANDS.items():
        yield _row(bench, title, command)
    bench.once(TRAINED)
    for title, kind in ANALYSES.items():
        yield _row(bench, title, _python(f"hsb.{kind}(hsb.run('mnist-cifar', seed=3))"), kind)
