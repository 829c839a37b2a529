"""An audit of a table of predictions, from any model or person. Scores are in percent."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv  # type: ignore[import-untyped]

from hsb_core.errors import HSBError, require_memory
from hsb_core.metrics.effects import tree_of_effects
from hsb_core.metrics.predictions import read_columns
from hsb_core.metrics.scores import percent
from hsb_core.metrics.tally import Tally, count_rows, identity, numbered, representatives, some, spelling
from hsb_core.metrics.tree import DecisionTree
from hsb_core.names import choose, unknown
from hsb_core.writing import PathLike

TAIL = 0.025  # on each side of an interval
MOST_LINES = 24  # of a tree in a report

Interval = tuple[float, float]
Meanings = Mapping[Any, Mapping[Any, Any]]  # for a cue, the label that each of its classes stands for


def _lowest(hits: Any, rows: Any, tail: float) -> Any:
    """Clopper and Pearson's exact lower bound on a share."""
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), rows - hits + 1, tail), 0)


def _interval(hits: Any, rows: Any) -> Interval:
    """For one share, or for the lowest of several. The upper end allows for the luck of the lowest of many."""
    if not np.sum(rows):
        return math.nan, math.nan
    tail, pairs = TAIL / np.size(rows), np.column_stack([hits, rows])
    hits, rows = pairs[representatives(numbered(pairs))].T
    return percent(_lowest(hits, rows, TAIL).min()), percent(1 - _lowest(rows - hits, rows, tail).max())


class Audit:
    """What a table of predictions says. A cell, or group, is one combination of the cues' classes and a label."""

    def __init__(
        self, name: str, columns: list[str], tally: Tally, named: dict[str, np.ndarray], notes: list[str]
    ) -> None:
        """`named` has, for each class of each cue, the number of the prediction that it names, or -1."""
        self.name, self.columns, self._tally, self.named = name, tuple(columns), tally, named
        self.classes, self.labels, self.predicted = tally.names[:-1], tally.names[-2], tally.names[-1]
        self.shape = tuple(map(len, tally.names))
        self.rows = int(tally.counts.sum())
        self._right = tally.counts * (tally.entries[:, -2] == tally.entries[:, -1])
        self._cell = numbered(tally.entries[:, :-1])
        self._hits, self._sizes = (np.bincount(self._cell, n).astype(int) for n in (self._right, tally.counts))
        self.notes = (*notes, *self._remarks())

    def __repr__(self) -> str:
        return self.report()

    @cached_property
    def counts(self) -> np.ndarray:
        """[cue 1, ..., label, predicted], along `classes` and `predicted`."""
        require_memory(8 * math.prod(self.shape), f"A tensor of shape {self.shape}", "use .groups, or fewer cues")
        return self._tally.dense(range(len(self.shape)), self._tally.counts)

    @property
    def accuracy(self) -> float:
        return percent(self._hits.sum() / self.rows)

    @property
    def worst_group(self) -> float:
        """The lowest accuracy of any cell that has rows."""
        return percent((self._hits / self._sizes).min())

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The cells that have rows, the worst first."""
        index = pd.MultiIndex(self.classes, self._tally.entries[representatives(self._cell), :-1].T, names=self.columns)
        table = pd.DataFrame({"rows": self._sizes, "accuracy": 100 * self._hits / self._sizes}, index)
        return table.sort_values(["accuracy", "rows"], ascending=[True, False])

    @cached_property
    def _conflicts(self) -> dict[str, tuple[int, int]]:
        """For each cue: the rows that go with it against the label, and those that go with either."""
        (*cues, label, predicted), counts, found = self._tally.entries.T, self._tally.counts, {}
        for (cue, named), classes in zip(self.named.items(), cues, strict=True):
            conflict = (named[classes] >= 0) & (named[classes] != label)
            with_cue = int(counts[conflict & (predicted == named[classes])].sum())
            found[cue] = with_cue, with_cue + int(self._right[conflict].sum())
        return found

    @property
    def follows(self) -> dict[str, float]:
        """Of the rows where a cue and the label name two classes and one of them is predicted, the cue's share."""
        return {cue: percent(hits / rows) if rows else math.nan for cue, (hits, rows) in self._conflicts.items()}

    @cached_property
    def intervals(self) -> dict[str, Any]:
        """95% intervals, as (low, high), under the names of the scores."""
        return {
            "accuracy": _interval(self._hits.sum(), self.rows),
            "worst_group": _interval(self._hits, self._sizes),
            "follows": {cue: _interval(*counts) for cue, counts in self._conflicts.items()},
        }

    @cached_property
    def _tree(self) -> DecisionTree:
        return tree_of_effects(self._tally, self.columns)

    def tree(self) -> DecisionTree:
        """The columns that the predictions depend on, the strongest first, as far as the rows show an order."""
        return self._tree

    def _remarks(self) -> Iterable[str]:
        sizes = self._tally.dense([-1], self._tally.counts)
        if others := self.predicted[len(self.labels) :]:
            count = sizes[len(self.labels) :].sum()
            yield f"Predictions that are no label count as wrong: {some(others)}, in {count:,} of the rows."
            if never := [label for label, size in zip(self.labels, sizes, strict=False) if not size]:
                yield f"Never predicted: {some(never)}. Check that both columns name or number the classes alike."
        for (cue, named), classes in zip(self.named.items(), self.classes, strict=False):
            if (named < 0).all():
                yield f"No class of {cue!r} ({some(classes)}) is a label, so follows needs the option means."
            elif unnamed := [name for name, number in zip(classes, named, strict=True) if number < 0]:
                yield f"Follows leaves out the classes of {cue!r} that are no label: {some(unnamed)}."

    def metrics(self) -> list[tuple[str, str, str]]:
        """Each score as it is shown: its name, its value, and what it rests on."""
        worst, intervals = self.groups.iloc[0], self.intervals
        cell = ", ".join(f"{column} {name}" for column, name in zip(self.columns, worst.name, strict=True))
        scores = [
            ("Accuracy", self.accuracy, intervals["accuracy"], self.rows, ""),
            ("Worst group", self.worst_group, intervals["worst_group"], int(worst["rows"]), f" with {cell}"),
        ]
        for cue, (_, rows) in self._conflicts.items():
            scores.append((f"Follows {cue}", self.follows[cue], intervals["follows"][cue], rows, " in conflict"))
        return [
            (name, f"{value:.1f}", f"95% interval {low:.1f} to {high:.1f}; {rows:,} row{'s' * (rows > 1)}{which}")
            for name, value, (low, high), rows, which in scores
            if rows
        ]

    def report(self) -> str:
        """The scores, the tree and the notes, as text."""
        filled = f"{len(self._sizes):,} of {math.prod(self.shape[:-1]):,} groups"
        scores = [f"{name}: {value}% ({basis})" for name, value, basis in self.metrics()]
        tree = repr(self.tree())
        shown = tree if tree.count("\n") < MOST_LINES else self.tree().headline
        return "\n".join([f"Audit of {self.name}, with rows in {filled}", *scores, shown, *self.notes])


def _named(classes: Iterable[str], predicted: tuple[str, ...], means: Mapping[Any, Any], exact: bool) -> np.ndarray:
    """For each class of a cue, the number of the prediction that it names, or -1."""
    numbers = {identity(name, exact): number for number, name in enumerate(predicted)}
    own = {identity(name, exact): name for name in classes}
    meant = {}
    for written, label in means.items():
        key, target = identity(spelling(written), exact), identity(spelling(label), exact)
        if key not in own:
            raise unknown("class of the cue", written, own.values())
        if target not in numbers:
            raise unknown("label", label, predicted)
        meant[key] = numbers[target]
    return np.array([(meant or numbers).get(key, -1) for key in own])


def audit(
    table: pd.DataFrame | PathLike,
    label: str,
    prediction: str,
    cues: str | Iterable[str],
    *,
    means: Meanings | None = None,
    exact: bool = False,
) -> Audit:
    """Audit a DataFrame or a CSV file with a row for each example. `label`, `prediction` and `cues` name its columns.

    `means` gives, for a cue, the label that each of its classes stands for. `exact` keeps apart the classes whose names
    differ only in case or separators.
    """
    names = list(map(str, cues if isinstance(cues, Iterable) and not isinstance(cues, str) else [cues]))
    if not isinstance(means := means or {}, Mapping) or not all(isinstance(v, Mapping) for v in means.values()):
        raise HSBError('Give means for each cue, such as {"place": {"land": "landbird", "water": "waterbird"}}.')
    meanings = {choose("cue", cue, names): classes for cue, classes in means.items()}
    tally, notes = count_rows(read_columns(table, [*names, str(label), str(prediction)]), exact)
    named = {
        cue: _named(classes, tally.names[-1], meanings.get(cue, {}), exact)
        for cue, classes in zip(names, tally.names, strict=False)
    }
    name = "a table" if isinstance(table, pd.DataFrame) else Path(table).name
    return Audit(name, [*names, str(label)], tally, named, notes)
