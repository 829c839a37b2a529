"""Infers a decision tree from a table whose cells may be unequal, thin or empty.

A column's effect is how much more often two rows get different predictions when they differ in that column alone than
when they differ in none. Unlike the information that orders a run's levels, it credits no column for the company that
it keeps, and its estimate has no bias in small cells.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsb_core.metrics.tally import Tally, numbered, representatives
from hsb_core.metrics.tree import MIN_SCORE, DecisionTree, Node, Split, branches

CLEAR = 3  # standard errors
HALF_WEIGHT = 10  # rows: large cells weigh the same, and a cell of this size half as much
MOST_ENTRIES = 1_000_000  # of the tensor from which branches are drawn


@dataclass(frozen=True)
class Estimate:
    value: float
    slopes: np.ndarray  # of the value, against each entry's share of its cell
    reach: np.ndarray  # for each cell: how far the value could move if all its predictions changed

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.slopes - other.slopes, self.reach + other.reach)


class Cells:
    """The cells that have at least two rows, which it takes to tell a column's effect from noise."""

    def __init__(self, tally: Tally) -> None:
        cells = numbered(tally.entries[:, :-1])
        kept = np.bincount(cells, tally.counts)[cells] > 1
        self.tally = Tally(tally.names, tally.entries[kept], tally.counts[kept])
        self.cell = numbered(cells[kept, None])  # of each entry
        self.sizes = np.bincount(self.cell, self.tally.counts)
        self.weights = self.sizes / (self.sizes + HALF_WEIGHT)
        self.shares = self.tally.counts / self.sizes[self.cell]

    def effect(self, column: int) -> Estimate | None:
        """The weighted mean over all pairs of cells that differ in `column` alone. None if there is no such pair."""
        entries, cell, weights, shares = self.tally.entries, self.cell, self.weights, self.shares
        stratum = numbered(np.delete(entries[representatives(cell), :-1], column, axis=1))
        partners = np.bincount(stratum, weights)[stratum] - weights
        if not (pairs := weights @ partners):
            return None
        answer, mass = numbered(np.column_stack([stratum[cell], entries[:, -1]])), weights[cell] * shares
        elsewhere = np.bincount(answer, mass)[answer] - mass  # the same prediction, in the cell's partners
        alike = np.bincount(cell, shares * (self.tally.counts - 1)) / (self.sizes - 1)  # two rows of one cell
        value = ((weights * partners) @ alike - mass @ elsewhere) / pairs
        slopes = 2 * weights[cell] * (partners[cell] * shares - elsewhere) / pairs
        return Estimate(float(value), slopes, 2 * weights * partners / pairs)

    def is_positive(self, estimate: Estimate) -> bool:
        """By the delta method, plus one contrary row in each cell, so that a few rows that agree prove nothing."""
        mean, square = (np.bincount(self.cell, self.shares * estimate.slopes**power) for power in (1, 2))
        variance = ((square - mean**2) / (self.sizes - 1) + (estimate.reach / self.sizes) ** 2).sum()
        return estimate.value > CLEAR * math.sqrt(variance)

    def table(self, columns: list[int]) -> np.ndarray:
        """Weighted counts [*columns, predicted], scaled to be as precise as the rows behind them."""
        scale = self.weights.sum() / (self.weights**2 / self.sizes).sum()
        return np.round(self.tally.dense([*columns, -1], scale * self.weights[self.cell] * self.shares), 9)


def _splits(cells: Cells, columns: Sequence[str]) -> tuple[list[Split], str]:
    """The columns from the largest effect down, for as long as that order is clear, and why it then is not."""
    effects: dict[str, Estimate] = {}
    for k, column in enumerate(columns):
        if len(cells.tally.names[k]) > 1:
            if (effect := cells.effect(k)) is None:
                return [], f"too few rows differ in {column} alone"
            effects[column] = effect
    used = [column for column, effect in effects.items() if effect.value >= MIN_SCORE and cells.is_positive(effect)]
    if not used:
        return [], "no column is shown to change the predictions"
    splits: list[Split] = []
    for column in sorted(used, key=lambda column: -effects[column].value):
        scores = {name: effect.value for name, effect in effects.items() if name in used}
        best = effects.pop(column)
        if rivals := [name for name, effect in effects.items() if not cells.is_positive(best - effect)]:
            return splits, f"these rows cannot rank {column} against {' or '.join(rivals)}"
        splits.append(Split(column, scores))
    return splits, ""


def tree_of_effects(tally: Tally, columns: Sequence[str]) -> DecisionTree:
    cells, predicted = Cells(tally), tally.names[-1]
    splits, doubt = _splits(cells, columns)
    chosen = [columns.index(split.level) for split in splits]
    while chosen and math.prod(len(tally.names[k]) for k in [*chosen, -1]) > MOST_ENTRIES:
        chosen.pop()
    levels = [(columns[k], tally.names[k]) for k in chosen]
    children = branches(cells.table(chosen), levels, predicted) if chosen else ()
    return DecisionTree(tuple(splits), Node("", {}, predicted, children), doubt)
