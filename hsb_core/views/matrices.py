"""Cuts a count tensor into one confusion matrix for each combination of cues."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hsb_core.data.builtin import LEVELS
from hsb_core.data.hierarchy import Hierarchy
from hsb_core.metrics.scores import Score

MAX_ENTRIES = 40_000  # of the matrices; beyond this a browser cannot keep up
PLAIN_NAMES = {"mnist": "digit", "cifar10": "photograph"}


@dataclass(frozen=True)
class Panel:
    title: str
    cues: list[str]  # the class of each cue
    coupled: list[int]  # the neighbouring columns to outline
    seen: bool = True  # whether training has this combination


@dataclass(frozen=True, eq=False)
class Matrices:
    names: tuple[str, ...]  # of the cues, then of the label
    labels: tuple[str, ...]
    predicted: tuple[str, ...]  # the labels, then any other answers
    panels: list[Panel]
    counts: np.ndarray  # [panel, true, predicted]

    def layout(self) -> dict[str, Any]:
        """All but the counts, for static/matrices.js."""
        panels = list(map(asdict, self.panels))
        return {"names": self.names[:-1], "labels": self.labels, "predicted": self.predicted, "panels": panels}

    def table(self) -> pd.DataFrame:
        """The counts: a row for each cell, and a column for each prediction."""
        cells = pd.DataFrame([(*p.cues, label) for p in self.panels for label in self.labels], columns=self.names)
        columns = [f"predicted {name}" for name in self.predicted]
        return pd.concat([cells, pd.DataFrame(self.counts.reshape(len(cells), -1), columns=columns)], axis=1)


def cue_names(coupling: Hierarchy) -> list[str]:
    """The levels as the text calls them, such as "digit" for MNIST."""
    named = zip(coupling.level_names, coupling.levels, strict=True)
    return [PLAIN_NAMES.get(name, name) if level is LEVELS.get(name) else name for name, level in named]


def _panels(coupling: Hierarchy) -> list[Panel]:
    """Each outlines the leaves under as much of its combination as is a path of the tree."""
    groups = {path: leaves for depth in range(len(coupling.levels)) for path, leaves in coupling.groups(depth).items()}
    names, found = cue_names(coupling), []
    for cell in np.ndindex(coupling.shape[:-1]):
        cues = [coupling.classes[k][number] for k, number in enumerate(cell)]
        parts = (
            f"digit {cue}" if name == "digit" else f"{name}: {cue}" for name, cue in zip(names, cues, strict=False)
        )
        path = next(cell[:depth] for depth in range(len(cell), -1, -1) if cell[:depth] in groups)
        found.append(Panel(", ".join(parts) or names[0], cues, groups[path] if path else [], path == cell))
    return found


def stacked(counts: np.ndarray) -> np.ndarray:
    """[panel, true, predicted]"""
    return counts.reshape(-1, *counts.shape[-2:])


def matrices_of(score: Score) -> Matrices:
    coupling = score.coupling
    labels = coupling.labels
    return Matrices(coupling.level_names, labels, labels, _panels(coupling), stacked(score.counts))
