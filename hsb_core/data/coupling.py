"""A coupling: a tree whose levels are sources or transforms, and whose leaves are the labels."""

import copy
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from hsb_core.data.builder import Builder
from hsb_core.data.builtin import LEVELS
from hsb_core.data.hierarchy import Hierarchy
from hsb_core.data.imageset import ImageSet
from hsb_core.data.levels import Level, Source, resized
from hsb_core.data.user_folders import from_folder
from hsb_core.data.user_sources import from_arrays, from_dataset
from hsb_core.data.user_transforms import UserTransform, from_functions
from hsb_core.errors import HSBError
from hsb_core.names import choose, plain
from hsb_core.settings import PROFILES, Recipe, Seed, coerce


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


class Coupling(Hierarchy):
    """Which classes of each level go together in training.

    `tree` nests one mapping per coarse level around lists of the last level's classes; these leaves are the labels,
    numbered in the order written. `settings` such as `leak`, `layout` or `image_size` act as overrides.
    """

    def __init__(self, levels: Sequence[Any], tree: Any, *, name: str | None = None, **settings: Any) -> None:
        if not isinstance(levels, list | tuple) or not levels:
            raise HSBError("A coupling's levels must be a list, coarsest first, such as [mnist, cifar10].")
        found = tuple(map(as_level, levels))
        if not isinstance(found[-1], Source):
            raise HSBError(f"The last level, {found[-1].name!r}, is a transform: put a source last.")
        nodes = list(_paths(tree, found))
        for (depth, twice), count in Counter((len(node), node[-1]) for node in nodes).items():
            if count > 1:
                raise HSBError(f"{found[depth - 1].name} class {twice!r} is listed twice: keep it in one place.")
        paths = [node for node in nodes if len(node) == len(found)]
        if len(paths) < 2:
            raise HSBError("The tree has one leaf, so there is nothing to classify: add a second.")
        super().__init__(found, paths, str(name) if name else "-".join(level.name for level in found))
        self.settings = Recipe.checked(settings).model_dump(exclude_unset=True)

    def __repr__(self) -> str:
        return f"Coupling({list(self.level_names)}, {self.tree})"

    @property
    def has_own_images(self) -> bool:
        return any(level.own and isinstance(level, Source) for level in self.levels)

    def defaults(self, profile: str) -> dict[str, Any]:
        """A profile's settings for this coupling. With own images, the sizes follow the data."""
        return PROFILES[profile] | ({"train_per_class": "all", "test_per_cell": "all"} if self.has_own_images else {})

    def read(self, recipe: Recipe) -> Self:
        """This coupling with the user's data loaded and fingerprinted, as it is now."""
        levels = [x.read(names, recipe.image_size) for x, names in zip(self.levels, self.classes, strict=True)]
        last = levels[-1]
        for k, level in enumerate(levels):
            if isinstance(level, UserTransform) and isinstance(last, Source):
                small = recipe.model_copy(update={"data": "sample"})
                trial = np.concatenate([last.pool(name, "train", small)[:1] for name in self.labels])
                levels[k] = level.tried_on(resized(trial, recipe.image_size), self.classes[k])
        held = copy.copy(self)
        held.levels = tuple(levels)
        return held

    def build(
        self, profile: str = "quick", seed: int = 0, overrides: Mapping[str, Any] | None = None, **settings: Any
    ) -> tuple[ImageSet, ...]:
        """The sets that `hsb.run` uses: (train, test), or (train, validation, test) with `validation=SHARE`."""
        recipe = Recipe.checked(self.defaults(choose("profile", profile, PROFILES)), self.settings, overrides, settings)
        return tuple(Builder(self.read(recipe), recipe, coerce(seed, Seed, "The seed")).sets().values())
