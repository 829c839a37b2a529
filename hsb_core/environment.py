"""Where files live, and how progress reaches the user."""

import os
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import platformdirs
from tqdm import tqdm

PACKAGE = Path(__file__).parent
QUIET = ContextVar("QUIET", default=False)  # set by a thread that shows progress in its own way


def _folder(variable: str, name: str) -> Path:
    return Path(os.environ.get(variable) or platformdirs.user_data_path("hsb") / name).expanduser().resolve()


def data_folder() -> Path:
    return _folder("HSB_DATA", "data")


def home_folder() -> Path:
    return _folder("HSB_HOME", "home")


def thread_limits(threads: int) -> dict[str, str]:
    return {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}


def _quiet() -> bool:
    return QUIET.get() or bool(os.environ.get("HSB_QUIET"))


def say(message: str) -> None:
    """Write to the process's own stderr, which is live under papermill; the kernel's stream is not."""
    if not _quiet():
        tqdm.write(message, file=sys.__stderr__)


def bar(total: int, label: str, unit: str, initial: int = 0, items: Iterable[Any] | None = None) -> "tqdm[Any]":
    """A progress bar with the time left. Logs and notebooks get few updates, and short work none."""
    live = sys.__stderr__ is not None and sys.__stderr__.isatty()
    return tqdm(
        items,
        total=total,
        initial=initial,
        desc=label,
        unit=unit,
        unit_scale=unit == "B",
        file=sys.__stderr__,
        disable=_quiet(),
        mininterval=0.2 if live else 5,
        delay=0.5,
        ncols=None if live else 100,
    )
