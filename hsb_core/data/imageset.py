"""A built set of examples. It holds indices, and makes images on request."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from hsb_core.data.hierarchy import Hierarchy
from hsb_core.data.levels import Source, Transform, resized
from hsb_core.errors import HSBError, require_memory
from hsb_core.settings import Recipe

Pools = list[list[np.ndarray]]  # [level][class] -> uint8 NCHW; empty for a transform


def _grid(sources: int, layout: str) -> tuple[int, int]:
    """The rows and columns of tiles in an image."""
    side = math.ceil(math.sqrt(sources))
    return {"channels": (1, 1), "stacked": (sources, 1), "square": (side, side)}[layout]


def image_sides(sources: int, recipe: Recipe) -> tuple[int, int]:
    rows, columns = _grid(sources, recipe.layout)
    return rows * recipe.image_size, columns * recipe.image_size


def tile_size(coupling: Hierarchy, side: int) -> int:
    """The `image_size` at which the square layout is `side` pixels wide."""
    return side // _grid(sum(isinstance(level, Source) for level in coupling.levels), "square")[0]


def image_shape(coupling: Hierarchy, recipe: Recipe) -> tuple[int, int, int]:
    sources, size = [level for level in coupling.levels if isinstance(level, Source)], recipe.image_size
    if recipe.layout != "channels":
        return 3, *image_sides(len(sources), recipe)
    transforms = [level for level in coupling.levels if isinstance(level, Transform)]
    last = max(level.channels for level in (sources[-1], *transforms))
    return sum(source.channels for source in sources[:-1]) + last, size, size


@dataclass(frozen=True, eq=False, repr=False)
class ImageSet:
    """Examples of a coupling. Indexing gives (uint8 CHW image, label), so a DataLoader can take it."""

    coupling: Hierarchy
    recipe: Recipe
    pools: Pools
    cues: np.ndarray  #: [example, level]: the class at each level, numbered in the tree's order
    picks: np.ndarray  #: [example, level]: which image of that class's pool
    noise: int  # seeds the random transforms, together with the image they change

    def __len__(self) -> int:
        return len(self.cues)

    def __repr__(self) -> str:
        return f"<ImageSet of {self.coupling.name}: {len(self):,} examples of shape {self.shape}>"

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        if isinstance(index, slice):
            raise HSBError("An index picks one example: for several, use .subset(rows).")
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[tuple[np.ndarray, int]]:
        """A DataLoader asks for a whole batch through this."""
        part = self.subset(indices)
        return list(zip(part.images, part.labels.tolist(), strict=True))

    @property
    def shape(self) -> tuple[int, int, int]:
        return image_shape(self.coupling, self.recipe)

    @property
    def labels(self) -> np.ndarray:
        return self.cues[:, -1]

    @cached_property
    def cells(self) -> np.ndarray:
        """Each example's combination of classes as one number: its group, for reweighting."""
        return np.ravel_multi_index(tuple(self.cues.T), self.coupling.shape)

    def subset(self, rows: Any) -> Self:
        return replace(self, cues=self.cues[rows], picks=self.picks[rows])

    def chunks(self, size: int) -> Iterator[Self]:
        return (self.subset(slice(start, start + size)) for start in range(0, len(self), size))

    def _streams(self, level: int, rows: np.ndarray) -> list[np.random.Generator]:
        keys = np.column_stack([self.cues[rows, level], self.labels[rows], self.picks[rows, -1]]).tolist()
        return [np.random.default_rng([self.noise, level, *key]) for key in keys]

    def tiles(self) -> dict[int, np.ndarray]:
        """The images of each source level, by level, with the transforms applied to the last."""
        tiles, last = {}, len(self.pools) - 1
        for k, pools in enumerate(self.pools):
            if pools:
                chosen = np.empty((len(self), *pools[0].shape[1:]), np.uint8)
                for number in np.unique(self.cues[:, k]):
                    rows = self.cues[:, k] == number
                    chosen[rows] = pools[number][self.picks[rows, k]]
                tiles[k] = resized(chosen, self.recipe.image_size)
        for k, level in enumerate(self.coupling.levels):
            if isinstance(level, Transform):
                before = tiles[last]
                tiles[last] = np.empty((len(self), max(level.channels, before.shape[1]), *before.shape[2:]), np.uint8)
                for number in np.unique(self.cues[:, k]):
                    rows, name = self.cues[:, k] == number, self.coupling.classes[k][number]
                    tiles[last][rows] = level.apply(name, before[rows], partial(self._streams, k, rows), self.recipe)
        return tiles

    @cached_property
    def images(self) -> np.ndarray:
        """Every image at once, as uint8 NCHW."""
        size = len(self) * int(np.prod(self.shape))
        require_memory(size, f"Holding {len(self):,} images", "read them in batches, with a DataLoader")
        images, side = np.zeros((len(self), *self.shape), np.uint8), self.recipe.image_size
        step = max(1, 2**18 // side**2)  # keeps the transforms' floats in cache
        for index, part in enumerate(self.chunks(step)):
            tiles, out = list(part.tiles().values()), images[index * step :][:step]
            if self.recipe.layout == "channels":
                np.concatenate(tiles, 1, out=out)
                continue
            for tile, (row, column) in zip(tiles, np.ndindex(_grid(len(tiles), self.recipe.layout)), strict=False):
                out[:, :, row * side : (row + 1) * side, column * side : (column + 1) * side] = tile
        return images

    def count(self, predictions: Any) -> np.ndarray:
        """The count tensor [level 1, ..., last level, predicted] of one predicted label for each example."""
        predicted = np.asarray(predictions.detach().cpu() if hasattr(predictions, "detach") else predictions)
        n_labels = len(self.coupling.labels)
        if predicted.shape != (len(self),):
            raise HSBError(
                f"Got predictions of shape {predicted.shape} for {len(self):,} examples: give one label for each, "
                "in order (for logits, take argmax(1))."
            )
        if not np.isin(predicted, range(n_labels)).all():
            raise HSBError(f"Predictions must be label numbers from 0 to {n_labels - 1}, in the tree's order.")
        flat = np.bincount(self.cells * n_labels + predicted.astype(int), minlength=self.coupling.n_cells * n_labels)
        return flat.reshape(*self.coupling.shape, n_labels)

    def usage(self) -> list[dict[str, Any]]:
        """For each class of each source: the images it has, how many the set uses, and in how many examples."""
        rows = []
        for k, pools in enumerate(self.pools):
            for number, pool in enumerate(pools):
                picks = self.picks[self.cues[:, k] == number, k]
                names = {"level": self.coupling.level_names[k], "class": self.coupling.classes[k][number]}
                rows.append(names | {"available": len(pool), "distinct": len(np.unique(picks)), "examples": len(picks)})
        return rows
