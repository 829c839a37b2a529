"""Infers a decision tree from counts. The order comes from the predictions, never from the order of the levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hsb_core.data.hierarchy import Hierarchy

MIN_SCORE = 0.02  # a level that explains less than this, over all cells, is not used
NEAR_TIE = 0.05


@dataclass(frozen=True)
class Split:
    """One choice of level, with the score of every candidate."""

    level: str
    scores: dict[str, float]

    @property
    def near_tie(self) -> bool:
        best = sorted(self.scores.values(), reverse=True)
        return len(best) > 1 and best[0] - best[1] < NEAR_TIE


@dataclass(frozen=True)
class Node:
    """The labels that remain after a cue."""

    level: str
    #: For each class that leads here: of its examples predicted among the parent's labels, the percent in `labels`.
    shares: dict[str, float]
    labels: tuple[str, ...]
    children: tuple["Node", ...]


@dataclass(frozen=True, repr=False)
class DecisionTree:
    splits: tuple[Split, ...]
    root: Node
    doubt: str = ""  # why the evidence gives no order, or none beyond the splits

    @property
    def order(self) -> tuple[str, ...]:
        """The levels that the model uses, from the root down."""
        return tuple(split.level for split in self.splits)

    @property
    def headline(self) -> str:
        head = " then ".join(s.level + (" (near tie)" if s.near_tie else "") for s in self.splits)
        if self.doubt:
            return (f"Decides by {head}, then in" if head else "There is") + f" no clear order: {self.doubt}"
        return f"Decides by {head}" if head else "No level explains the predictions"

    def __repr__(self) -> str:
        def lines(node: Node, depth: int) -> Iterator[str]:
            for child in node.children:
                cues = ", ".join(f"{name} ({share:.1f}%)" for name, share in child.shares.items())
                yield f"{'    ' * depth}{child.level} {cues} -> {' or '.join(child.labels)}"
                yield from lines(child, depth + 1)

        return "\n".join([self.headline, *lines(self.root, 0)])


def _entropy(table: np.ndarray) -> float:
    p = table[table > 0] / table.sum()
    return float(-(p * np.log2(p)).sum())


def _marginal(counts: np.ndarray, levels: list[int]) -> np.ndarray:
    """Counts as [*levels, predicted]."""
    last = counts.ndim - 1
    return np.einsum(counts, list(range(counts.ndim)), [*levels, last])


def _explained(table: np.ndarray, bias: float = 0.0) -> float | None:
    """(I(prediction; level | chosen) − bias) / H(level | chosen) of a table [*chosen, level, predicted]."""
    level_entropy = _entropy(table.sum(-1)) - _entropy(table.sum((-2, -1)))
    left = _entropy(table) - _entropy(table.sum(-2))  # H(level | chosen, prediction)
    return (level_entropy - left - bias) / level_entropy if level_entropy > 1e-9 else None


def _score(coupling: Hierarchy, counts: np.ndarray, levels: list[int]) -> tuple[float, float]:
    """The last of `levels` given the others: over the combinations seen in training, and over all cells."""
    table = _marginal(counts, levels)
    *chosen, classes, labels = table.shape
    bias = np.prod(chosen) * (classes - 1) * (labels - 1) / (2 * table.sum() * np.log(2))
    everywhere = _explained(table, float(bias)) or 0.0
    seen = np.zeros((*table.shape[:-1], 1), bool)
    seen[tuple(coupling.leaves[:, levels].T)] = True
    on_paths = _explained(table * seen)
    return everywhere if on_paths is None else on_paths, everywhere


def branches(table: np.ndarray, levels: Sequence[tuple[str, Sequence[str]]], labels: Sequence[str]) -> tuple[Node, ...]:
    """The nodes of a table [*levels, labels], where a level is a name and its classes.

    A branch keeps the labels that some cell under it predicts most. Classes with the same outcome share a node.
    """
    if not levels or len(labels) == 1:
        return ()
    (level, classes), nodes = levels[0], dict[object, Node]()
    for name, branch in zip(classes, table, strict=True):
        cells = branch.reshape(-1, len(labels))
        if not cells.any():
            continue
        top = cells.max(1, keepdims=True)
        kept = np.flatnonzero(((top - cells <= 2 * np.sqrt(top + cells)) & (2 * cells > top)).any(0))  # ties count too
        remaining = tuple(labels[i] for i in kept.tolist())
        children = branches(branch[..., kept], levels[1:], remaining)
        node = nodes.setdefault(name if children else remaining, Node(level, {}, remaining, children))
        node.shares[name] = 100 * float(cells[:, kept].sum() / cells.sum())
    return tuple(nodes.values())


def infer_tree(coupling: Hierarchy, counts: np.ndarray) -> DecisionTree:
    chosen: list[int] = []
    splits, names = [], coupling.level_names
    while True:
        candidates = [k for k, n in enumerate(coupling.shape) if n > 1 and k not in chosen]
        scores = {k: _score(coupling, counts, [*chosen, k]) for k in candidates}
        useful = {k: on_paths for k, (on_paths, everywhere) in scores.items() if everywhere >= MIN_SCORE}
        if not useful:
            break
        chosen.append(max(useful, key=lambda k: useful[k]))
        splits.append(Split(names[chosen[-1]], {names[k]: score for k, score in useful.items()}))
    children = branches(_marginal(counts, chosen), [(names[k], coupling.classes[k]) for k in chosen], coupling.labels)
    return DecisionTree(tuple(splits), Node("", {}, coupling.labels, children))
