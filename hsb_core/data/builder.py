"""Draws the training, validation and test sets of a coupling."""

from collections.abc import Callable

import numpy as np

from hsb_core.data.builtin import Patch
from hsb_core.data.coupling import Coupling
from hsb_core.data.imageset import ImageSet, Pools, image_shape
from hsb_core.data.levels import Source
from hsb_core.errors import HSBError, require_memory
from hsb_core.spec import Recipe, stream

MONITOR_ROWS = 100  # the monitor set is the first rows of every test cell
FOLDS = 4  # rows of a crossed set whose numbers differ modulo this share no source image
MAX_TEST_EXAMPLES = 5_000_000
MAX_COUNTS = 5_000_000  # entries of the count tensor


class Builder:
    def __init__(self, coupling: Coupling, recipe: Recipe, seed: int) -> None:
        self.coupling, self.recipe, self.seed = coupling, recipe, seed
        self._pools: dict[str, Pools] = {}
        groups = len(coupling.groups())
        if recipe.leak > (groups - 1) / groups + 1e-9:
            raise HSBError(
                f"A leak of {recipe.leak:g} is past {(groups - 1) / groups:g}, where the cues of this tree are "
                "independent: lower it."
            )
        if (entries := coupling.n_cells * len(coupling.labels)) > MAX_COUNTS:
            raise HSBError(
                f"The test set would have {coupling.n_cells:,} cells and {entries:,} counts, above the limit of "
                f"{MAX_COUNTS:,}: use fewer classes or levels."
            )
        if recipe.test_per_cell != "all":
            self._check_crossed(recipe.test_per_cell)
        if recipe.train_per_class != "all":
            self._check_train([recipe.train_per_class] * len(coupling.labels))

    def _check_crossed(self, rows: int) -> None:
        cells = self.coupling.n_cells
        if cells * rows > MAX_TEST_EXAMPLES:
            raise HSBError(
                f"The test set would have {cells * rows:,} examples ({cells:,} cells of {rows:,}), above the limit of "
                f"{MAX_TEST_EXAMPLES:,}: lower test_per_cell or use fewer classes."
            )

    def _check_train(self, sizes: list[int]) -> None:
        example = int(np.prod(image_shape(self.coupling, self.recipe))) + 32 * len(self.coupling.levels)
        total = sum(sizes)
        require_memory(total * example, f"A training set of {total:,} examples", "lower train_per_class or image_size")
        if self.recipe.leak and round(self.recipe.leak * min(sizes)) == 0:
            raise HSBError(
                f"A leak of {self.recipe.leak:g} of {min(sizes)} examples a class rounds to no example: raise the "
                "leak or train_per_class."
            )

    def pools(self, split: str) -> Pools:
        if split not in self._pools:
            self._pools[split] = [
                [self._pool(level, name, split) for name in names] if isinstance(level, Source) else []
                for level, names in zip(self.coupling.levels, self.coupling.classes, strict=True)
            ]
        return self._pools[split]

    def _pool(self, source: Source, name: str, split: str) -> np.ndarray:
        images = source.pool(name, "test" if split == "test" else "train", self.recipe)
        if split == "test" or not self.recipe.validation or isinstance(source, Patch):
            return images
        held = round(self.recipe.validation * len(images))
        if not 0 < held < len(images):
            raise HSBError(
                f"A validation share of {self.recipe.validation:g} of the {len(images)} training images of "
                f"{source.name} {name!r} leaves one side empty: change the share or add images."
            )
        order = stream(self.seed, "validation", name).permutation(len(images))
        return images[order[:held] if split == "validation" else order[held:]]

    def _largest(self, split: str, path: np.ndarray | None = None) -> int:
        """The size that uses every image, of the user's own sources if there are any, on one path or on all."""
        sources = [k for k, pools in enumerate(self.pools(split)) if pools]
        sources = [k for k in sources if self.coupling.levels[k].own] or sources
        pools = self.pools(split)
        return max(len(pool) for k in sources for pool in (pools[k] if path is None else [pools[k][path[k]]]))

    def train(self) -> ImageSet:
        recipe, pools, leaves = self.recipe, self.pools("train"), self.coupling.leaves
        if recipe.train_per_class == "all":
            sizes = [self._largest("train", path) for path in leaves]
        else:
            sizes = [max(1, round(recipe.train_per_class * (1 - recipe.validation)))] * len(leaves)
        self._check_train(sizes)
        cues, picks = [], []
        for leaf, (path, size) in enumerate(zip(leaves, sizes, strict=True)):
            classes = np.tile(path, (size, 1))
            if recipe.leak:
                rng, n = stream(self.seed, "leak", leaf), round(recipe.leak * size)
                others = np.array([group for group in self.coupling.groups() if group != tuple(path[:-1])])
                classes[rng.permutation(size)[:n], :-1] = others[rng.integers(len(others), size=n)]
            chosen = np.zeros_like(classes)
            for k, level in enumerate(pools):
                for number in np.unique(classes[:, k]) if level else ():
                    rows = classes[:, k] == number
                    order = stream(self.seed, "train", leaf, k, number).permutation(len(level[number]))
                    chosen[rows, k] = np.resize(order, rows.sum())  # without replacement, then again from the start
            cues.append(classes)
            picks.append(chosen)
        return ImageSet(self.coupling, recipe, pools, np.concatenate(cues), np.concatenate(picks), 2 * self.seed + 1)

    def _crossed(self, split: str, rows: int, images: Callable[[int, int], np.ndarray]) -> ImageSet:
        """Every combination of classes, `rows` times. Row i of every cell with a class holds the same image of it.

        `images(level, class)` lists the usable images. The last level keeps their order and the others are
        shuffled, within a fold and on either side of MONITOR_ROWS, so that both promises above hold.
        """
        self._check_crossed(rows)
        pools, shape = self.pools(split), self.coupling.shape
        cues = np.repeat(np.indices(shape).reshape(len(shape), -1).T, rows, axis=0)
        picks, row = np.zeros_like(cues), np.arange(rows)
        for k, level in enumerate(pools):
            table = np.zeros((shape[k], rows), int)
            for number in range(len(level)):
                order = images(k, number).copy()
                n, position = len(order), np.arange(len(order))
                if k < len(pools) - 1:
                    rng, block = (
                        stream(self.seed, split, k, number),
                        position % FOLDS + FOLDS * (position >= MONITOR_ROWS),
                    )
                    for b in np.unique(block):
                        order[block == b] = rng.permutation(order[block == b])
                table[number] = order[np.where(row < n, row, row % (n - n % FOLDS or n))]
            picks[:, k] = table[cues[:, k], np.tile(row, self.coupling.n_cells)]
        return ImageSet(self.coupling, self.recipe, pools, cues, picks, 0 if split == "test" else 2 * self.seed + 2)

    def _every_image(self, split: str, rows: int) -> ImageSet:
        return self._crossed(split, rows, lambda k, number: np.arange(len(self.pools(split)[k][number])))

    def _test_rows(self) -> int:
        return self._largest("test") if self.recipe.test_per_cell == "all" else self.recipe.test_per_cell

    def test(self) -> ImageSet:
        return self._every_image("test", self._test_rows())

    def monitor(self) -> ImageSet:
        return self._every_image("test", min(MONITOR_ROWS, self._test_rows()))

    def validation(self) -> ImageSet:
        return self._every_image("validation", self._largest("validation"))

    def repaired(self, most: int) -> ImageSet:
        """The images that training used, paired uniformly, in at most about `most` examples."""
        train = self.train()
        rows = min(np.bincount(train.labels).max(), max(FOLDS, most // self.coupling.n_cells))
        return self._crossed("train", rows, lambda k, number: np.unique(train.picks[train.cues[:, k] == number, k]))
