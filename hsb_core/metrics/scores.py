"""AHCA, PCS, gates and the rest, all from one count tensor and all in percent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hsb_core.data.hierarchy import Hierarchy
from hsb_core.errors import HSBError
from hsb_core.metrics.tree import DecisionTree, infer_tree


def percent(share: Any) -> float:
    """A share in percent, without the float noise that would print as −0.00 or tip a threshold."""
    return round(100 * float(share), 10) + 0.0


class Score:
    """What a model's test predictions say. `counts` is [level 1, ..., last level, predicted]."""

    def __init__(self, coupling: Hierarchy, counts: Any) -> None:
        self.coupling, self.counts = coupling, np.asarray(counts)
        expected = (*coupling.shape, len(coupling.labels))
        if self.counts.shape != expected:
            raise HSBError(
                f"Counts of shape {self.counts.shape} do not fit this coupling's {expected}: make them with "
                "test.count(predictions)."
            )
        if not (np.isfinite(self.counts).all() and (self.counts >= 0).all() and (self.counts.sum(-1) > 0).all()):
            raise HSBError("Counts must be non-negative and cover every cell: count on the whole test set.")
        self.shares: np.ndarray = self.counts / self.counts.sum(-1, keepdims=True)

    def __repr__(self) -> str:
        return f"<Score {self.headline}>"

    @property
    def headline(self) -> str:
        gates = ", ".join(f"{gate:.1f}" for gate in self.gates)
        return f"AHCA {self.ahca:.2f}, PCS {self.pcs:.2f}, gates {gates}"

    @property
    def ahca(self) -> float:
        """Average hierarchical classification accuracy. NaN with one group, or with no group of several leaves."""
        groups = self.coupling.groups()
        scores = [
            (self.shares[path][:, leaves].max(-1) - 1 / len(leaves)) / (1 - 1 / len(leaves))
            for path, leaves in groups.items()
            if len(leaves) > 1
        ]
        return percent(np.mean(scores)) if scores and len(groups) > 1 else float("nan")

    @property
    def ahca_reference(self) -> float:
        """The AHCA of a perfect classifier that ignores the coarse levels. It depends on the tree."""
        return ideal(self.coupling).ahca

    @property
    def pcs(self) -> float:
        """Prediction consistency score: accuracy over the coarse paths, each with every label."""
        return percent(np.mean([self.shares[path].diagonal() for path in self.coupling.groups()]))

    @property
    def gates(self) -> tuple[float, ...]:
        """For each level: of the cells that follow the tree that far, the share predicted under their path."""
        return tuple(
            percent(np.mean([self.shares[path][..., leaves].sum(-1) for path, leaves in groups.items()]))
            for groups in map(self.coupling.groups, range(1, len(self.coupling.levels) + 1))
        )

    @property
    def worst_group(self) -> float:
        """The lowest accuracy of any test cell."""
        return percent(self.shares.diagonal(axis1=-2, axis2=-1).min())

    def metrics(self) -> dict[str, float]:
        gates = {f"gate_{k + 1}": gate for k, gate in enumerate(self.gates)}
        ahca = {"ahca": self.ahca, "ahca_reference": self.ahca_reference}
        return ahca | {"pcs": self.pcs, **gates, "worst_group": self.worst_group}

    def semantic(self, categories: Sequence[Sequence[object]]) -> float:
        """Accuracy when any label of the true label's category is right."""
        same = np.eye(len(self.coupling.labels), dtype=bool)
        for category in categories:
            members = [self.index(-1, name) for name in category]
            same[np.ix_(members, members)] = True
        return percent(np.mean([(self.shares[path] * same).sum(-1) for path in self.coupling.groups()]))

    def share(self, cell: Sequence[object], *predicted: object) -> float:
        """Of the examples with the classes in `cell` (None for any), the share predicted as one of `predicted`."""
        index = tuple(slice(None) if name is None else self.index(k, name) for k, name in enumerate(cell))
        return percent(self.shares[index][..., [self.index(-1, name) for name in predicted]].sum(-1).mean())

    def index(self, level: int, written: object) -> int:
        """Where a class of a level lies in `counts`."""
        name, classes = self.coupling.levels[level].find(written), self.coupling.classes[level]
        if name not in classes:
            raise HSBError(f"Class {name!r} is not in this coupling: choose from {', '.join(classes)}.")
        return classes.index(name)

    def tree(self) -> DecisionTree:
        """The decision tree that the counts imply, with every cell weighing the same."""
        examples = 1 / np.mean(1 / self.counts.sum(-1))  # in a cell of an equal table that is as precise as this one
        return infer_tree(self.coupling, np.round(examples * self.shares, 9))


def ideal(coupling: Hierarchy) -> Score:
    """A perfect classifier with no shortcut."""
    n = len(coupling.labels)
    return Score(coupling, np.broadcast_to(np.eye(n, dtype=int), (*coupling.shape, n)))


def hierarchical(coupling: Hierarchy) -> Score:
    """A classifier that follows the tree as far as the cues agree with it, and guesses among the leaves left."""
    counts = np.zeros((*coupling.shape, len(coupling.labels)), int)
    for depth in range(1, len(coupling.levels) + 1):
        for path, leaves in coupling.groups(depth).items():
            counts[path] = np.isin(range(len(coupling.labels)), leaves)
    return Score(coupling, counts)
