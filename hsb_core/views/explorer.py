"""The confusion explorer. Python computes every number; static/explorer.js only draws."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from hsb_core.data.levels import Source
from hsb_core.errors import HSBError
from hsb_core.metrics.scores import Score
from hsb_core.runs.analyses import DFR
from hsb_core.runs.images import RunScore
from hsb_core.runs.spec import marked
from hsb_core.views import plots
from hsb_core.views.matrices import matrices, panels
from hsb_core.views.style import Plot
from hsb_core.views.tables import Table
from hsb_core.views.thumbnails import Sheet, monitor_set
from hsb_core.views.widget import STATIC, Widget, module

MAX_ENTRIES = 40_000  # of the matrices; beyond this a browser cannot keep up, and the explorer is a picture
MAX_EXAMPLES = 8  # shown for one matrix entry


def _frame(score: Score, step: int | None = None) -> dict[str, Any]:
    meaning = f"follows the hierarchy; {score.ahca_reference:z.3g} with no shortcut"
    ahca = [] if np.isnan(score.ahca) else [["AHCA", f"{score.ahca:z.1f}", meaning]]
    hints = [*(f"follows {name}" for name in score.coupling.level_names[:-1]), "right when cues agree"]
    gates = [[f"Gate {k + 1}", f"{gate:.1f}", hints[k]] for k, gate in enumerate(score.gates)]
    metrics = [*ahca, ["PCS", f"{score.pcs:.1f}", "plain accuracy"], *gates]
    return {"step": step, "counts": matrices(score.counts).tolist(), "metrics": metrics}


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
    return {
        "caption": f"{score.coupling.name}, {score.title}, {score.spec.protocol}, seed {score.spec.seed}.",
        "frames": [*(_frame(earlier, step) for step, earlier in score.history.items()), _frame(score)],
    }


def payload(scores: Sequence[Score], max_tiles: int = 1200) -> dict[str, Any]:
    """All that the explorer shows of some scores of one coupling. It is empty if they have too many entries."""
    coupling, parts = scores[0].coupling, panels(scores[0].coupling)
    if any(score.coupling.paths != coupling.paths for score in scores):
        raise HSBError("One explorer shows one coupling: make an explorer for each.")
    if scores[0].counts.size > MAX_ENTRIES:
        return {}
    runs = [_run(score) | {"choices": choices} for score, choices in zip(scores, _choices(scores), strict=True)]
    sheet = Sheet()
    for run, score in zip(runs, scores, strict=True):  # the first run is the one most seen, so it gets most room
        if isinstance(score, RunScore) and all(type(level) is not Source for level in score.coupling.levels):
            run["examples"] = _examples(score, sheet, max_tiles if run is runs[0] else max_tiles // 2)
    return {"labels": coupling.labels, "panels": list(map(asdict, parts)), "runs": runs, "sheet": sheet.export()}


def _flattened(items: Iterable[Any]) -> list[Score]:
    found: list[Score] = []
    for item in items:
        if not isinstance(item, Score | DFR | list | tuple):
            raise HSBError(f"The explorer cannot show a {type(item).__name__}: pass results, scores or a DFR.")
        found += [item] if isinstance(item, Score) else _flattened(item.variants if isinstance(item, DFR) else item)
    return found


class ConfusionExplorer(Widget):
    """Interactive confusion matrices of one or several results, scores or DFRs of one coupling."""

    _esm = module("drawExplorer", STATIC / "explorer.js")
    data = traitlets.Dict().tag(sync=True)

    def __init__(self, *results: Any) -> None:
        runs = {(s.spec.name, s.title) if isinstance(s, RunScore) else id(s): s for s in _flattened(results)}
        self.scores = list(runs.values())  # a run that is given twice shows once
        if not self.scores:
            raise HSBError("The explorer has nothing to show: pass it a result.")
        super().__init__(data=payload(self.scores))

    def plot(self) -> Plot:
        return plots.confusion(self.scores[0])

    def plots(self) -> dict[str, Plot]:
        others = zip(self.scores[1:], _choices(self.scores)[1:], strict=True)
        return super().plots() | {
            f"{m} {p} seed {s}" if s else m: plots.confusion(score) for score, (m, p, s) in others
        }

    def table(self) -> Table:
        """Every result's counts: a row for each of its cells, and a column for each predicted label."""
        coupling, choices = self.scores[0].coupling, _choices(self.scores)
        rows = [(*run, *cell) for run in choices for cell in itertools.product(*coupling.classes)]
        counts = np.concatenate([score.counts.reshape(coupling.n_cells, -1) for score in self.scores])
        names = pd.DataFrame(rows, columns=["model", "profile", "seed", *coupling.level_names])
        predicted = pd.DataFrame(counts, columns=[f"predicted {label}" for label in coupling.labels])
        return Table(pd.concat([names, predicted], axis=1), f"Test examples of {coupling.name}.")

    def static_state(self) -> dict[str, Any]:
        return {"data": self.data} if self.data else {}
