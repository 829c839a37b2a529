"""Checks a notebook's parameters. papermill itself only warns of a wrong name, and passes many values as text."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from hsb_core.data import coupling_files
from hsb_core.errors import HSBError
from hsb_core.names import choose, unknown
from hsb_core.settings import PROFILES, Count, NonNegative, Seed, Share, check_device, check_model, coerce


def _mapping(value: Any) -> Any:
    """`-p overrides "{epochs: 3}"` arrives as text."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        return coupling_files.parse(value, "The parameter")
    return {} if value is None else value


TYPES: dict[str, Any] = {
    "seed": Seed,
    "seeds": Count,
    "retrain": bool,
    "other_seeds": Seed,
    "overrides": Annotated[dict[str, Any], BeforeValidator(_mapping)],
    "maps": Count,
    "slabs": Count,
    "margin": NonNegative,
    "p_plus": Share,
    "noise": Share,
}


def _injected() -> Iterator[str]:
    """The names that papermill set, from its cell in the kernel's history."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    for cell in shell.user_ns["In"] if shell else ():
        if cell.startswith("# Parameters\n"):
            yield from re.findall(r"^(\S+) = ", cell, re.MULTILINE)


def _checked(name: str, value: Any) -> Any:
    if name in ("save", "folder"):
        if not isinstance(value, str | os.PathLike | None):  # papermill has made 202401 of 2024_01
            raise HSBError(f"papermill read the folder's name as {value!r}: pass it as text, with -r {name} NAME.")
        return str(value or "")
    if name == "profile" or (name == "other_profile" and value):
        return choose("profile", value, PROFILES)
    if name == "model":
        return value if callable(value) else check_model(value)
    if name == "device":
        return check_device(value)
    if name == "coupling":
        return _mapping(value)
    return coerce(value, TYPES.get(name, Any), f"Parameter {name!r}")


def check(declared: Mapping[str, Any]) -> dict[str, Any]:
    """`declared` with each value as its type. A parameter that the notebook does not declare is an error."""
    for name in _injected():
        if name not in declared and not name.startswith("PAPERMILL_"):
            raise unknown("parameter", name, declared)
    return {name: _checked(name, value) for name, value in declared.items()}
