"""The confusion explorer. Python computes every number; static/explorer.js only draws."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
import traitlets

from hsb_core.data.levels import Source
from hsb_core.errors import HSBError
from hsb_core.experiments.analyses import DFR
from hsb_core.experiments.result import Outcome
from hsb_core.experiments.specs import marked
from hsb_core.metrics.scores import Score
from hsb_core.views import plots
from hsb_core.views.figure import Plot
from hsb_core.views.panels import matrices, panels
from hsb_core.views.pictures import Sheet, sample_builder
from hsb_core.views.tables import Table
from hsb_core.views.widget import Widget, module

MAX_EXAMPLES = 8  # shown for one matrix entry


def _frame(score: Score, step: int | None = None) -> dict[str, Any]:
    ahca = [] if np.isnan(score.ahca) else [["AHCA", f"{score.ahca:z.1f}", f"no shortcut: {score.ahca_reference:zg}"]]
    hints = [*(f"follows {name}" for name in score.coupling.level_names[:-1]), "right when cues agree"]
    gates = [[f"Gate {k + 1}", f"{gate:.1f}", hints[k]] for k, gate in enumerate(score.gates)]
    metrics = [*ahca, ["PCS", f"{score.pcs:.1f}", "accuracy"], *gates]
    return {"step": step, "counts": matrices(score.counts).tolist(), "metrics": metrics}


def _examples(run: Outcome, sheet: Sheet, room: int) -> dict[int, list[list[int]]]:
    """For each entry of the matrices, by its flat index: the tiles of the first monitor examples that landed there.

    An entry gets as many examples as fit in about `room` tiles, and at least one.
    """
    monitor = sample_builder(run.coupling, run.spec.recipe, run.spec.seed).monitor()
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


def _run(score: Score) -> dict[str, Any]:
    if not isinstance(score, Outcome):
        return {"choices": ["given counts", "", ""], "caption": "", "frames": [_frame(score)]}
    spec = score.spec
    return {
        "choices": [score.title, marked(spec.profile, spec.overrides), str(spec.seed)],
        "caption": f"{score.coupling.name}, {score.title}, {spec.protocol}, seed {spec.seed}.",
        "frames": [*(_frame(earlier, step) for step, earlier in score.history.items()), _frame(score)],
    }


def payload(scores: Sequence[Score], max_tiles: int = 1200) -> dict[str, Any]:
    """All that the explorer shows of some scores of one coupling."""
    coupling, parts = scores[0].coupling, panels(scores[0].coupling)
    if any(score.coupling.paths != coupling.paths for score in scores):
        raise HSBError("One explorer shows one coupling: make an explorer for each.")
    runs, sheet = [_run(score) for score in scores], Sheet()
    for run, score in zip(runs, scores, strict=True):  # the first run is the one most seen, so it gets most room
        if isinstance(score, Outcome) and all(type(level) is not Source for level in score.coupling.levels):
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

    _esm = module("explorer")
    data = traitlets.Dict().tag(sync=True)

    def __init__(self, *results: Any) -> None:
        self.scores = _flattened(results)
        if not self.scores:
            raise HSBError("The explorer has nothing to show: pass it a result.")
        super().__init__(data=payload(self.scores))

    def plot(self) -> Plot:
        return plots.confusion(self.scores[0])

    def table(self) -> Table:
        """The first result's counts: a row for each cell, and a column for each predicted label."""
        first, coupling = self.scores[0], self.scores[0].coupling
        cells = pd.MultiIndex.from_product(coupling.classes, names=coupling.level_names)
        columns = [f"predicted {label}" for label in coupling.labels]
        frame = pd.DataFrame(first.counts.reshape(len(cells), -1), cells, columns).reset_index()
        return Table(frame, self.data["runs"][0]["caption"])

    def static_state(self) -> dict[str, Any]:
        return {"data": self.data}
