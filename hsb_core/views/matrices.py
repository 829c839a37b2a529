"""Cuts a count tensor into one confusion matrix for each combination of coarse classes."""

from dataclasses import dataclass

import numpy as np

from hsb_core.data.hierarchy import Hierarchy


@dataclass(frozen=True)
class Panel:
    title: str
    coupled: list[int]  # the leaves under as much of this combination as is a path of the tree
    seen: bool  # whether training has this combination


def panels(coupling: Hierarchy) -> list[Panel]:
    groups = {path: leaves for depth in range(len(coupling.levels)) for path, leaves in coupling.groups(depth).items()}
    found = []
    for cell in np.ndindex(coupling.shape[:-1]):
        names = [f"{coupling.level_names[k]}: {coupling.classes[k][number]}" for k, number in enumerate(cell)]
        path = next(cell[:depth] for depth in range(len(cell), -1, -1) if cell[:depth] in groups)
        found.append(Panel(", ".join(names) or coupling.level_names[0], groups[path] if path else [], path == cell))
    return found


def matrices(counts: np.ndarray) -> np.ndarray:
    """[panel, true, predicted]"""
    return counts.reshape(-1, *counts.shape[-2:])
