"""The package's one error type, and the checks that many inputs share."""

import sys
from functools import cache
from pathlib import Path

import psutil

CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # a container's


class HSBError(ValueError):
    """Bad input or a failed run, told in one sentence with its remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython and papermill show the sentence alone."""
        return [f"HSBError: {self}"]


def cause(error: BaseException) -> str:
    """An error as one line of text."""
    return str(error) if isinstance(error, HSBError) else f"{type(error).__name__}: {error}".splitlines()[0]


def diverged(where: str) -> HSBError:
    return HSBError(f"Training diverged to NaN or infinity {where}, so no result was stored: lower lr.")


@cache
def _machine_memory() -> int:
    limits = [path.read_text().strip() for path in map(Path, CGROUP_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdecimal())])


def usable_memory() -> int:
    """In bytes: the least that the machine, its container and the process's own limit allow."""
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            return min(_machine_memory(), limit - process.memory_info().vms)
    return _machine_memory()


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse work that cannot fit, before anything is allocated."""
    if n_bytes > 0.9 * (usable := usable_memory()):
        raise HSBError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory and {usable / 1e9:.1f} GB can be used: {remedy}."
        )
