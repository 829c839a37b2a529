"""What the explorer shows of the scores of one coupling. Python computes every number; static/explorer.js draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsb_core.data.levels import Source
from hsb_core.errors import HSBError
from hsb_core.metrics.scores import Score
from hsb_core.runs.images import RunScore
from hsb_core.runs.spec import marked
from hsb_core.views.confusion_plot import confusion
from hsb_core.views.matrices import MAX_ENTRIES, Matrices, cue_names, matrices_of, stacked
from hsb_core.views.style import Plot
from hsb_core.views.tables import Table
from hsb_core.views.thumbnails import Sheet, monitor_set

MAX_EXAMPLES = 8  # shown for one matrix entry
MAX_TILES = 1200  # for the first run, which is the one most seen; the others get half
GUIDE = "Each matrix holds the coarse cue fixed. Rows are true labels and columns are predictions."


def chips(score: Score) -> list[list[str]]:
    """Each score as it is shown: its name, its value and its meaning."""
    meaning = f"follows the hierarchy; {score.ahca_reference:z.3g} with no shortcut".replace("-", "−")
    ahca = [] if np.isnan(score.ahca) else [["AHCA", f"{score.ahca:z.1f}", meaning]]
    hints = [*(f"follows the {name}" for name in cue_names(score.coupling)[:-1]), "right when cues agree"]
    gates = [[f"Gate {k + 1}", f"{gate:.1f}", hints[k]] for k, gate in enumerate(score.gates)]
    return [*ahca, ["PCS", f"{score.pcs:.1f}", "plain accuracy"], *gates]


def _frame(score: Score, step: int | None = None) -> dict[str, Any]:
    return {"step": step, "counts": stacked(score.counts).tolist(), "metrics": chips(score)}


def _examples(run: RunScore, sheet: Sheet, room: int) -> dict[int, list[list[int]]]:
    """For each entry of the matrices, by its flat index: the tiles of the first monitor examples that landed there.

    An entry gets as many examples as fit in about `room` tiles, and at least one.
    """
    monitor = monitor_set(run.spec)
    entries = monitor.cells * len(run.coupling.labels) + run.monitor_predictions
    order = np.argsort(entries, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(entries[order], entries[order])
    transforms = [k for k, pools in enumerate(monitor.pools) if not pools]
    last_image = np.column_stack([monitor.picks[:, -1], monitor.cues[:, [*transforms, -1]]])
    choices = (order[rank < per_entry] for per_entry in range(MAX_EXAMPLES, 1, -1))
    rows = next((rows for rows in choices if len(np.unique(last_image[rows], axis=0)) <= room), order[rank < 1])
    found: dict[int, list[list[int]]] = {}
    for entry, tiles in zip(entries[rows].tolist(), sheet.add(monitor.subset(rows)), strict=True):
        found.setdefault(entry, []).append(tiles)
    return found


def _choices(scores: Sequence[Score]) -> list[tuple[str, str, str]]:
    """What tells the scores apart: model, profile and seed, or a number for counts from elsewhere."""
    return [
        (s.title, marked(s.spec.profile, s.spec.overrides), str(s.spec.seed))
        if isinstance(s, RunScore)
        else (f"given counts {number}", "", "")
        for number, s in enumerate(scores, start=1)
    ]


def _run(score: Score) -> dict[str, Any]:
    if not isinstance(score, RunScore):
        return {"caption": "", "frames": [_frame(score)]}
    name = f"{score.title}, {score.spec.protocol}, seed {score.spec.seed}"
    frames = [*(_frame(earlier, step) for step, earlier in score.history.items()), _frame(score)]
    return {"name": name, "caption": f"{score.coupling.name}, {name}.", "frames": frames}


def _legend(matrices: Matrices) -> str:
    if not matrices.panels[0].coupled:
        return "Right answers are underlined."
    dashes = "" if all(panel.seen for panel in matrices.panels) else "; dashes mark cues that never met there"
    return f"Right answers are underlined. Orange outlines the labels coupled with that cue in training{dashes}."


class ScoreView:
    def __init__(self, scores: Sequence[Score]) -> None:
        if any(score.coupling.paths != scores[0].coupling.paths for score in scores):
            raise HSBError("One explorer shows one coupling: make an explorer for each.")
        self.scores, self.choices = scores, _choices(scores)

    def payload(self) -> dict[str, Any]:
        """It is empty if the matrices have too many entries."""
        if self.scores[0].counts.size > MAX_ENTRIES:
            return {}
        matrices, sheet, runs = matrices_of(self.scores[0]), Sheet(), list[dict[str, Any]]()
        for score, choices in zip(self.scores, self.choices, strict=True):
            run = _run(score) | {"choices": choices}
            if isinstance(score, RunScore) and all(type(level) is not Source for level in score.coupling.levels):
                run["examples"] = _examples(score, sheet, MAX_TILES // 2 if runs else MAX_TILES)
            runs.append(run)
        guide = GUIDE + " Click a cell to see test images that landed there." * bool(sheet.tiles)
        guide += " Drag the slider back to watch training." * (len(runs[0]["frames"]) > 1)
        words = {"guide": guide, "legend": _legend(matrices), "sized": True}
        return matrices.layout() | words | {"runs": runs, "sheet": sheet.export()}

    def plot(self) -> Plot:
        return confusion(self.scores[0])

    def other_plots(self) -> dict[str, Plot]:
        others = zip(self.scores[1:], self.choices[1:], strict=True)
        return {f"{m} {p} seed {s}" if s else m: confusion(score) for score, (m, p, s) in others}

    def table(self) -> Table:
        cells = self.scores[0].coupling.n_cells
        runs = pd.DataFrame(np.repeat(self.choices, cells, axis=0), columns=["model", "profile", "seed"])
        counts = pd.concat([matrices_of(score).table() for score in self.scores], ignore_index=True)
        return Table(pd.concat([runs, counts], axis=1), f"Test examples of {self.scores[0].coupling.name}.")
