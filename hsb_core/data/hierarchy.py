"""A tree of class names: all that the builder and the scores need to know of a coupling."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hsb_core.data.levels import Level


def nest(paths: Sequence[Sequence[str]]) -> Any:
    """The tree that has these paths to its leaves."""
    if len(paths[0]) == 1:
        return [path[0] for path in paths]
    return {head: nest([p[1:] for p in paths if p[0] == head]) for head in dict.fromkeys(p[0] for p in paths)}


class Hierarchy:
    def __init__(self, levels: Sequence[Level], paths: Sequence[tuple[str, ...]], name: str) -> None:
        self.levels, self.name = tuple(levels), name
        #: The classes on the way to each leaf.
        self.paths = tuple(paths)
        #: Each level's classes, in the tree's order.
        self.classes = tuple(tuple(dict.fromkeys(names)) for names in zip(*paths, strict=True))

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classes[-1]

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of classes of each level: the shape of the test set's grid of cells."""
        return tuple(map(len, self.classes))

    @property
    def n_cells(self) -> int:
        return math.prod(self.shape)

    @property
    def level_names(self) -> tuple[str, ...]:
        """The levels' names, numbered where one repeats."""
        names = [level.name for level in self.levels]
        return tuple(f"{name} {k + 1}" if names.count(name) > 1 else name for k, name in enumerate(names))

    @property
    def leaves(self) -> np.ndarray:
        """`paths` as class numbers: [leaf, level]."""
        return np.array([[names.index(c) for names, c in zip(self.classes, path, strict=True)] for path in self.paths])

    def groups(self, depth: int = -1) -> dict[tuple[int, ...], list[int]]:
        """The leaves under each path through the first `depth` levels; by default, under each coarse path."""
        groups: dict[tuple[int, ...], list[int]] = {}
        for leaf, path in enumerate(self.leaves.tolist()):
            groups.setdefault(tuple(path[:depth]), []).append(leaf)
        return groups

    @property
    def tree(self) -> Any:
        return nest(self.paths)

    def describe(self) -> str:
        """The tree on one line, such as "1: automobile, cat; 2: dog, truck"."""
        parts = []
        for leaves in self.groups().values():
            above = " + ".join(self.paths[leaves[0]][:-1])
            parts.append((f"{above}: " if above else "") + ", ".join(self.labels[leaf] for leaf in leaves))
        return "; ".join(parts)
