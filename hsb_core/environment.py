"""Where files live, and how progress reaches the user."""

import io
import os
import sys
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any, TextIO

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


def quiet() -> bool:
    return QUIET.get() or bool(os.environ.get("HSB_QUIET"))


def _in_kernel() -> bool:
    return type(sys.stderr).__module__ == "ipykernel.iostream"


@cache
def _kernels_terminal() -> TextIO | None:
    """The stderr of what started this kernel, such as papermill. The kernel's own shows as an error in the notebook."""
    try:
        return open(sys.stderr.fileno(), "w", encoding="utf-8", buffering=1, closefd=False)
    except io.UnsupportedOperation:  # this kernel leaves the process's own alone
        return sys.__stderr__


def _terminal() -> TextIO | None:
    return _kernels_terminal() if _in_kernel() else sys.__stderr__


class _NotebookBar(tqdm):
    """A bar that is also one line of the cell's output, which each update replaces."""

    line: Any = None

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        from IPython.display import Pretty, display

        super().display(msg, pos)
        state: dict[str, Any] = {**self.format_dict, "ncols": 80, "ascii": False}
        text = Pretty(self.format_meter(**state))
        if self.line is None:
            self.line = display(text, display_id=True)
        else:
            self.line.update(text)


def say(message: str) -> None:
    """Write to the terminal, and in a notebook also to the cell."""
    if quiet():
        return
    if _in_kernel():
        print(message, flush=True)
    tqdm.write(message, file=_terminal())


def bar(
    total: int, label: str, unit: str, initial: int = 0, items: Iterable[Any] | None = None, *, slow: bool = False
) -> "tqdm[Any]":
    """A progress bar with the time left. Logs and notebooks get few updates, and short work none.

    Where units are `slow`, every update is shown, since the next may be hours away.
    """
    file, notebook = _terminal(), _in_kernel()
    live = file is not None and file.isatty()
    interval = 1 if notebook else 0.2 if live else 5
    return (_NotebookBar if notebook else tqdm)(
        items,
        total=total,
        initial=initial,
        desc=label,
        unit=unit,
        unit_scale=unit == "B",
        file=file,
        disable=quiet(),
        mininterval=0 if slow else interval,
        miniters=1 if slow else None,
        delay=0.5,
        ncols=None if live else 100,
    )
