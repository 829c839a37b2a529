"""A coupling: a tree whose levels are sources or transforms, and whose leaves are the labels."""

import copy
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hsb_core.data.builtin import LEVELS
from hsb_core.data.functions import from_functions
from hsb_core.data.levels import Level, Source
from hsb_core.data.own import from_arrays, from_dataset, from_folder
from hsb_core.errors import HSBError
from hsb_core.spec import PROFILES, Recipe, Seed, choose, coerce, plain

if TYPE_CHECKING:
    from hsb_core.data.builder import ImageSet


def as_level(level: Any, folder: Path = Path()) -> Level:
    """A level from anything that names or holds one. Relative paths start at `folder`."""
    if isinstance(level, Level):
        return level
    if isinstance(level, str) and plain(level) in (*LEVELS, "cifar"):
        return LEVELS.get(plain(level), LEVELS["cifar10"])
    if isinstance(level, str | os.PathLike):
        path = folder / Path(str(level).replace("\\", "/")).expanduser()
        is_path = path.exists() or not isinstance(level, str) or "/" in level or "\\" in level
        return from_folder(path) if is_path else LEVELS[choose("source or folder", level, LEVELS)]
    if isinstance(level, Mapping):
        return from_functions(level)
    if isinstance(level, tuple) and len(level) == 2:
        return from_arrays(*level)
    if hasattr(level, "__getitem__") and hasattr(level, "__len__") and not hasattr(level, "shape"):
        return from_dataset(level)
    raise HSBError(
        f"A level cannot be a {type(level).__name__}: give a source's name, a folder, (images, labels), a dataset "
        "or a mapping of functions."
    )


def _branches(node: Any, level: Level) -> list[tuple[Any, Any]]:
    """(class, subtree) pairs of one node; a leaf's subtree is None."""
    if isinstance(node, Mapping):
        return list(node.items())
    if isinstance(node, set | frozenset):
        raise HSBError("A set has no order, and the order numbers the labels: write the classes as a list.")
    if isinstance(node, list | tuple | range | np.ndarray):
        return [pair for item in node for pair in _branches(item, level)]
    if isinstance(node, str) and node not in level.classes:
        return [(word, None) for word in node.split(",") if word.strip()]
    return [] if node is None else [(node, None)]


def _paths(node: Any, levels: Sequence[Level], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    level, deeper = levels[len(above)], len(levels) - len(above) - 1
    branches = _branches(node, level)
    if not branches:
        where = f"has nothing under {' > '.join(above)}" if above else "is empty"
        raise HSBError(f"The tree {where}: give every branch at least one {level.name} class.")
    for written, subtree in branches:
        if deeper and subtree is None and not isinstance(node, Mapping):
            raise HSBError(
                f"The tree is ragged: {' > '.join((*above, str(written)))} ends at level {len(above) + 1} of "
                f"{len(levels)}, so give every branch a class of each level."
            )
        path = (*above, level.find(written))
        if not deeper and subtree is not None:
            raise HSBError(f"The tree is ragged: {' > '.join(path)} goes below the last level, so cut it or add one.")
        yield path
        if deeper:
            yield from _paths(subtree, levels, path)


def nest(paths: Sequence[Sequence[str]]) -> Any:
    """The tree that has these paths to its leaves."""
    if len(paths[0]) == 1:
        return [path[0] for path in paths]
    return {head: nest([p[1:] for p in paths if p[0] == head]) for head in dict.fromkeys(p[0] for p in paths)}


class Coupling:
    """Which classes of each level go together in training.

    `tree` nests one mapping per coarse level around lists of the last level's classes; these leaves are the labels,
    numbered in the order written. `settings` such as `leak`, `layout` or `image_size` act as overrides.
    """

    def __init__(self, levels: Sequence[Any], tree: Any, *, name: str | None = None, **settings: Any) -> None:
        if not isinstance(levels, list | tuple) or not levels:
            raise HSBError("A coupling's levels must be a list, coarsest first, such as [mnist, cifar10].")
        self.levels = tuple(map(as_level, levels))
        if not isinstance(self.levels[-1], Source):
            raise HSBError(f"The last level, {self.levels[-1].name!r}, is a transform: put a source last.")
        nodes = list(_paths(tree, self.levels))
        #: Each level's classes, in the tree's order.
        self.classes = tuple(tuple(n[-1] for n in nodes if len(n) == k + 1) for k in range(len(self.levels)))
        for level, names in zip(self.levels, self.classes, strict=True):
            if twice := [name for name in names if names.count(name) > 1]:
                raise HSBError(f"{level.name} class {twice[0]!r} is listed twice: keep it in one place of the tree.")
        #: The classes on the way to each leaf.
        self.paths = tuple(node for node in nodes if len(node) == len(self.levels))
        if len(self.paths) < 2:
            raise HSBError("The tree has one leaf, so there is nothing to classify: add a second.")
        self.name = str(name) if name else "-".join(level.name for level in self.levels)
        self.settings = Recipe.checked(settings).model_dump(exclude_unset=True)

    def __repr__(self) -> str:
        return f"Coupling({list(self.level_names)}, {self.tree})"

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

    def defaults(self, profile: str) -> dict[str, Any]:
        """A profile's settings for this coupling. With own images, the sizes follow the data."""
        has_own = any(level.own and isinstance(level, Source) for level in self.levels)
        return PROFILES[profile] | ({"train_per_class": "all", "test_per_cell": "all"} if has_own else {})

    def read(self, size: int) -> Self:
        """This coupling with the user's data loaded and fingerprinted, as it is now."""
        held = copy.copy(self)
        held.levels = tuple(level.read(names, size) for level, names in zip(self.levels, self.classes, strict=True))
        return held

    def build(
        self, profile: str = "quick", seed: int = 0, overrides: Mapping[str, Any] | None = None, **settings: Any
    ) -> "tuple[ImageSet, ...]":
        """The sets that `hsb.run` uses: (train, test), or (train, validation, test) with `validation=SHARE`."""
        from hsb_core.data.builder import Builder

        recipe = Recipe.checked(self.defaults(choose("profile", profile, PROFILES)), self.settings, overrides, settings)
        builder = Builder(self.read(recipe.image_size), recipe, coerce(seed, Seed, "The seed"))
        test = builder.test()
        return (builder.train(), builder.validation(), test) if recipe.validation else (builder.train(), test)
