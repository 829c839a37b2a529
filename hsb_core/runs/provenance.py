"""What made a result."""

import platform
import shutil
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from hsb_core import __version__
from hsb_core.environment import PACKAGE


def _commit() -> str | None:
    """The checkout's commit, marked if the package's code differs from it. None for an installed wheel."""
    if not (PACKAGE.parent / ".git").exists() or not shutil.which("git"):
        return None

    def git(*words: str) -> str:
        return subprocess.run(["git", "-C", PACKAGE, *words], capture_output=True, text=True).stdout.strip()

    return git("rev-parse", "--short=12", "HEAD") + ("-modified" if git("status", "--porcelain", "--", "*.py") else "")


def provenance(hardware: dict[str, Any], seconds: float) -> dict[str, Any]:
    versions = {"hsb_core": __version__, "python": platform.python_version()}
    return hardware | {
        "seconds": round(seconds, 1),
        "date": datetime.now(UTC).date().isoformat(),
        "commit": _commit(),
        "versions": versions | {name: version(name) for name in ("torch", "numpy")},
    }
