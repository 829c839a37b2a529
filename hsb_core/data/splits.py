"""The one rule for holding images out: the copies of a picture, also re-saved or resized, stay on one side."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image

SKETCH = 8  # pixels a side
# Sketches are alike if they differ by less than a share of their contrast. More than FEW alike are more likely
# similar pictures than copies, so they are compared again at the next share. From STRICT on, larger groups count too.
TOLERANCES, STRICT, FEW = (0.35, 0.2, 0.1, 0.03, 0.01), 0.1, 8


def sketch(picture: Image.Image) -> np.ndarray:
    """What is left of a picture whatever its size and format."""
    return np.asarray(picture.convert("L").resize((SKETCH, SKETCH), Image.Resampling.BILINEAR)).ravel()


def _roots(parents: np.ndarray, members: np.ndarray) -> np.ndarray:
    while not np.array_equal(above := parents[members], members):
        members = above
    return members


def _linked(sketches: np.ndarray, tolerance: float) -> np.ndarray:
    """For each sketch, the first of those that a chain of alike ones joins it to."""
    x, parents = sketches.astype(np.float32), np.arange(len(sketches))  # sums of their products are exact
    squares, block = (x**2).sum(1), max(1, 2**22 // len(x))
    needed = squares - x.shape[1] * tolerance**2 * x.var(1)
    for start in range(0, len(x), block):
        rows = slice(start, start + block)
        alike = (2 * x[rows]) @ x[start:].T - squares[start:] >= needed[rows, None]
        for row in alike[np.count_nonzero(alike, 1) > 1]:
            members = start + np.flatnonzero(row)
            roots = _roots(parents, members)
            parents[roots] = parents[members] = roots.min()
    return _roots(parents, parents)


def find_originals(sketches: np.ndarray, most: int, tolerances: Sequence[float] = TOLERANCES) -> np.ndarray:
    """For each sketch, the index of the first one of the same picture. A picture has at most `most` copies, or FEW."""
    if not tolerances:
        return np.arange(len(sketches))
    originals = _linked(sketches, tolerances[0])
    limit = max(FEW, most) if tolerances[0] <= STRICT else FEW
    for crowded in np.flatnonzero(np.bincount(originals) > limit):
        members = np.flatnonzero(originals == crowded)
        originals[members] = members[find_originals(sketches[members], most, tolerances[1:])]
    return originals


def hold_out(originals: np.ndarray, labels: np.ndarray, wanted: Sequence[int]) -> np.ndarray:
    """Marks about `wanted[label]` images of each label: whole pictures, first come, and never all of a label."""
    pictures: dict[int, Counter[int]] = {}
    for original, label in zip(originals.tolist(), labels.tolist(), strict=True):
        pictures.setdefault(original, Counter())[label] += 1
    sizes, taken, held = np.bincount(labels), Counter[int](), []

    def is_near(label: int, n: int) -> bool:
        return taken[label] + n / 2 <= wanted[label]

    def is_first(label: int, n: int) -> bool:  # for a label whose pictures all have more copies than are wanted
        return not taken[label] and wanted[label] > 0

    smallest_first = sorted(pictures, key=lambda original: pictures[original].total())
    for order, fits in ((list(pictures), is_near), (smallest_first, is_first)):
        for original in order:
            if all(fits(label, n) and taken[label] + n < sizes[label] for label, n in pictures[original].items()):
                taken += pictures[original]
                held.append(original)
    return np.isin(originals, held)
