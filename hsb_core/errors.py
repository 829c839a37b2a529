"""The package's one error type, and the checks that many inputs share."""

import difflib
from collections.abc import Iterable

import psutil


class HSBError(ValueError):
    """Bad input or a failed run, told in one sentence with its remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython and papermill show the sentence alone."""
        return [f"HSBError: {self}"]


def unknown(kind: str, name: object, choices: Iterable[str]) -> HSBError:
    """The error for a name that is not one of `choices`."""
    options = list(choices)
    close = difflib.get_close_matches(str(name).lower(), options, n=1)
    listed = ", ".join(options[:24]) + (", ..." if len(options) > 24 else "")
    remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from: {listed}."
    return HSBError(f"Unknown {kind} {name!r}. {remedy}")


def diverged(where: str) -> HSBError:
    return HSBError(f"Training diverged to NaN or infinity {where}, so no result was stored: lower lr.")


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse work that cannot fit, before anything is allocated."""
    total = psutil.virtual_memory().total
    if n_bytes > 0.9 * total:
        raise HSBError(
            f"{what} needs about {n_bytes / 1e9:,.1f} GB of memory and this machine has {total / 1e9:.1f} GB: {remedy}."
        )
