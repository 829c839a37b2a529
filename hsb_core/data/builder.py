"""Draws the training, validation and test sets of a coupling."""

from dataclasses import replace

import numpy as np

from hsb_core.data.builtin import Patch
from hsb_core.data.hierarchy import Hierarchy
from hsb_core.data.imageset import ImageSet, Pools, image_shape
from hsb_core.data.levels import Source
from hsb_core.data.splits import hold_out
from hsb_core.errors import HSBError, require_memory
from hsb_core.settings import Recipe, stream

MONITOR_ROWS = 100  # the monitor set is the first rows of every test cell
FOLDS = 4  # rows of a folded set whose numbers differ modulo this share no source image
MOST_FITTED = 8_000  # examples of a re-paired set, of a probe, and of a set of all pairs
CUES_A_GROUP = 10  # in a set of all pairs
MAX_TEST_EXAMPLES = 5_000_000
MAX_COUNTS = 5_000_000  # entries of the count tensor


class Builder:
    def __init__(self, coupling: Hierarchy, recipe: Recipe, seed: int) -> None:
        self.coupling, self.recipe, self.seed = coupling, recipe, seed
        self._pools: dict[str, Pools] = {}
        self._originals: dict[tuple[str, int, int], np.ndarray] = {}  # by split, level and class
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
                [self._pool(level, k, number, split) for number in range(size)] if isinstance(level, Source) else []
                for k, (level, size) in enumerate(zip(self.coupling.levels, self.coupling.shape, strict=True))
            ]
        return self._pools[split]

    def _pool(self, source: Source, k: int, number: int, split: str) -> np.ndarray:
        name, whole = self.coupling.classes[k][number], "test" if split == "test" else "train"
        images, originals = source.pool(name, whole, self.recipe), source.originals(name, whole)
        originals = np.arange(len(images)) if originals is None else originals
        if split != "test" and self.recipe.validation and not isinstance(source, Patch):
            order = stream(self.seed, "validation", name).permutation(len(images))
            held = hold_out(originals[order], np.zeros_like(order), [round(self.recipe.validation * len(images))])
            if held.all() or not held.any():
                raise HSBError(
                    f"A validation share of {self.recipe.validation:g} of the {len(images)} training images of "
                    f"{source.name} {name!r} leaves one side empty: change the share or add images."
                )
            chosen = order[held == (split == "validation")]
            images, originals = images[chosen], originals[chosen]
        self._originals[split, k, number] = originals
        return images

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

    def _crossed(self, split: str, rows: int, used: ImageSet | None = None, folded: bool = False) -> ImageSet:
        """Every combination of classes, `rows` times. Row i of every cell with a class holds the same image of it.

        It draws on all images, or on those that `used` has. The last level keeps their order and the others are
        shuffled, within a fold and on either side of MONITOR_ROWS. A `folded` set leaves out copies of an image.
        """
        self._check_crossed(rows)
        pools, shape = self.pools(split), self.coupling.shape
        cues = np.repeat(np.indices(shape).reshape(len(shape), -1).T, rows, axis=0)
        picks = np.zeros_like(cues)
        for k, level in enumerate(pools):
            table = np.zeros((shape[k], rows), int)
            for number, pool in enumerate(level):
                order = np.unique(used.picks[used.cues[:, k] == number, k]) if used else np.arange(len(pool))
                if folded:
                    order = order[np.sort(np.unique(self._originals[split, k, number][order], return_index=True)[1])]
                if k < len(pools) - 1:
                    rng, position = stream(self.seed, split, k, number), np.arange(len(order))
                    block = position % FOLDS + FOLDS * (position >= MONITOR_ROWS)
                    for b in np.unique(block):
                        order[block == b] = rng.permutation(order[block == b])
                table[number] = order[_repeated(len(order), rows, folded)]
            picks[:, k] = table[cues[:, k], np.tile(np.arange(rows), self.coupling.n_cells)]
        return ImageSet(self.coupling, self.recipe, pools, cues, picks, 0 if split == "test" else 2 * self.seed + 2)

    def _test_rows(self) -> int:
        return self._largest("test") if self.recipe.test_per_cell == "all" else self.recipe.test_per_cell

    def test(self) -> ImageSet:
        return self._crossed("test", self._test_rows())

    def monitor(self) -> ImageSet:
        return self._crossed("test", min(MONITOR_ROWS, self._test_rows()))

    def all_pairs(self) -> tuple[ImageSet, tuple[int, ...]]:
        """A few test cues of each group, each with the same test images of each label; and the shape of that grid."""
        test, groups, labels = self.monitor(), self.coupling.groups(), len(self.coupling.labels)
        rows = np.arange(len(test)).reshape(*self.coupling.shape, -1)
        room = max(1, MOST_FITTED // (len(groups) * labels))
        n_cues = min(CUES_A_GROUP, rows.shape[-1], room) if len(groups) > 1 else 1
        of_cues = np.array([rows[path][0, :n_cues] for path in groups])
        of_images = rows[next(iter(groups))][:, : room // n_cues]
        coarse, fine = (x.ravel() for x in np.meshgrid(of_cues, of_images, indexing="ij"))
        cues, picks = (np.column_stack([table[coarse, :-1], table[fine, -1]]) for table in (test.cues, test.picks))
        return replace(test, cues=cues, picks=picks), (*of_cues.shape, *of_images.shape)

    def validation(self) -> ImageSet:
        return self._crossed("validation", self._largest("validation"))

    def sets(self) -> dict[str, ImageSet]:
        """The training set, the validation set if the recipe has one, and the test set."""
        test = self.test()
        return (
            {"train": self.train()}
            | ({"validation": self.validation()} if self.recipe.validation else {})
            | {"test": test}
        )

    def folded_test(self, most: int = MAX_TEST_EXAMPLES) -> ImageSet:
        """The test images in folds, for fitting heads, in at most about `most` examples."""
        rows = min(self._test_rows(), max(FOLDS, most // self.coupling.n_cells))
        return self._foldable(self._crossed("test", rows, folded=True), "test")

    def test_folds(self, test: ImageSet) -> np.ndarray:
        """For each example of `test`, the fold of the folded set that has its last level's image, or a copy of it."""
        folds, last = np.zeros(len(test), int), len(test.pools) - 1
        for label in range(len(self.coupling.labels)):
            _, first, picture = np.unique(self._originals["test", last, label], return_index=True, return_inverse=True)
            rank = first.argsort().argsort()[picture]
            folds[test.labels == label] = rank[test.picks[test.labels == label, last]] % FOLDS
        return folds

    def repaired(self, most: int = MOST_FITTED) -> ImageSet:
        """The images that training used, paired uniformly and in folds, in at most about `most` examples."""
        train = self.train()
        rows = min(int(np.bincount(train.labels).max()), max(FOLDS, most // self.coupling.n_cells))
        return self._foldable(self._crossed("train", rows, train, folded=True), "training")

    def _foldable(self, examples: ImageSet, split: str) -> ImageSet:
        levels = dict(zip(self.coupling.level_names, self.coupling.levels, strict=True))
        for row in examples.usage():
            fixed = isinstance(levels[row["level"]], Patch)
            if len(examples) < FOLDS * self.coupling.n_cells or (row["distinct"] < FOLDS and not fixed):
                raise HSBError(
                    f"{row['level']} class {row['class']!r} has {row['distinct']} {split} images, and fitting a head "
                    f"needs {FOLDS} to split: use more."
                )
        return examples


def _repeated(n: int, rows: int, folded: bool) -> np.ndarray:
    """Which of `n` images each row holds. None is used twice before all are used once, and so on.

    A `folded` set instead keeps every image in rows of one fold, so up to three images are never repeated.
    """
    whole_folds = n - n % FOLDS or n
    row = np.arange(rows if folded else n + whole_folds)
    in_folds = np.where(row < n, row, row % whole_folds)
    return in_folds if folded else np.resize(np.append(in_folds, np.arange(whole_folds, n)), rows)
