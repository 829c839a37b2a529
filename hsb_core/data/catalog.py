"""The named couplings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsb_core.data import coupling_files
from hsb_core.data.coupling import Coupling
from hsb_core.data.hierarchy import Hierarchy
from hsb_core.names import choose

_DU: dict[str, tuple[list[str], Any]] = {
    "mnist-cifar": (["mnist", "cifar10"], {1: ["automobile", "cat"], 2: ["dog", "truck"]}),
    "cifar-mnist": (["cifar10", "mnist"], {"automobile": [1, 2], "cat": [7, 9]}),
    "patch-mnist": (["patch", "mnist"], {"upper-left": [1, 2], "lower-right": [7, 9]}),
    "mnist-patch": (["mnist", "patch"], {1: ["upper-left", "upper-right"], 2: ["lower-left", "lower-right"]}),
    "patch-mnist-cifar": (
        ["patch", "mnist", "cifar10"],
        {"upper-left": {1: [0, 1], 2: [2, 3]}, "lower-right": {5: [4, 5], 9: [6, 7]}},
    ),
    "half-inverted-mnist": (["inversion", "mnist"], {"inverted": range(5), "original": range(5, 10)}),
    "corrupted-cifar": (
        ["corruption", "cifar10"],
        {"gaussian-noise": [0, 1], "defocus-blur": [2, 3], "fog": [4, 5], "brightness": [6, 7], "clean": [8, 9]},
    ),
    "cifar-baseline": (["cifar10"], ["automobile", "cat", "dog", "truck"]),
}
_BEYOND: dict[str, tuple[list[str], Any]] = {
    "patch-cifar": (["patch", "cifar10"], {"upper-left": ["automobile", "cat"], "lower-right": ["dog", "truck"]}),
    "cifar-patch": (
        ["cifar10", "patch"],
        {"automobile": ["upper-left", "upper-right"], "cat": ["lower-left", "lower-right"]},
    ),
    "one-to-one": (["mnist", "cifar10"], {0: ["automobile"], 1: ["truck"]}),  # Shah et al. (2020)
}
COUPLINGS = {name: Coupling(levels, tree, name=name) for name, (levels, tree) in (_DU | _BEYOND).items()}
DU = tuple(_DU)
DU_COUPLED = tuple(name for name in DU if name != "cifar-baseline")

CouplingLike = Coupling | str | os.PathLike[str] | Mapping[str, Any]


def is_name(subject: object) -> bool:
    """Whether `subject` is a bare name, and so no file's path."""
    return isinstance(subject, str) and not Path(subject).suffix and not {"/", os.sep} & set(subject)


def get_coupling(coupling: CouplingLike) -> Coupling:
    """A coupling from its name, a YAML file, or a mapping with `levels` and `tree`."""
    if isinstance(coupling, Coupling):
        return coupling
    if isinstance(coupling, Mapping):
        return coupling_files.from_mapping(coupling)
    if isinstance(coupling, str | os.PathLike) and not is_name(coupling):
        return coupling_files.read(Path(coupling).expanduser())
    return COUPLINGS[choose("coupling", coupling, COUPLINGS)]


def known_as(coupling: Hierarchy) -> str | None:
    """The catalog's name for this tree on the built-in levels, whatever the user calls it."""
    content = ([level.fingerprint for level in coupling.levels], coupling.paths)
    if any(level.own for level in coupling.levels):
        return None
    return next((name for name, c in COUPLINGS.items() if ([x.name for x in c.levels], c.paths) == content), None)
