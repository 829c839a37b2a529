"""What the explorer shows of an audit: its scores, and a matrix for each combination of cues that has rows."""

import math
from typing import Any

import numpy as np

from hsb_core.metrics.audit import Audit
from hsb_core.views import confusion_plot
from hsb_core.views.matrices import MAX_ENTRIES, Matrices, Panel
from hsb_core.views.style import Plot, drawing
from hsb_core.views.tables import Table

GUIDE = (
    "Each matrix holds the cues fixed. Rows are true labels and columns are predictions. Click a cell for its count."
)
OUTLINE = "Orange outlines the prediction that the cue names."


class AuditView:
    def __init__(self, audit: Audit) -> None:
        self.audit = audit
        self.title = f"Audit of {audit.name}, {audit.rows:,} rows."
        self.matrices = self._matrices() if math.prod(audit.shape) <= MAX_ENTRIES else None
        self.outline = OUTLINE if self.matrices and any(panel.coupled for panel in self.matrices.panels) else ""

    def _matrices(self) -> Matrices:
        audit, panels = self.audit, []
        filled = audit.counts.any((-2, -1))
        for cell in np.argwhere(filled).tolist():
            cues = [classes[number] for classes, number in zip(audit.classes, cell, strict=False)]
            title = ", ".join(f"{column}: {cue}" for column, cue in zip(audit.columns, cues, strict=False))
            named = {int(numbers[number]) for numbers, number in zip(audit.named.values(), cell, strict=True)} - {-1}
            panels.append(Panel(title or audit.columns[-1], cues, list(named) if len(named) == 1 else []))
        return Matrices(audit.columns, audit.labels, audit.predicted, panels, audit.counts[filled])

    def payload(self) -> dict[str, Any]:
        audit, matrices = self.audit, self.matrices
        frame = {"step": None, "counts": matrices.counts.tolist() if matrices else [], "metrics": audit.metrics()}
        run = {"choices": ["", "", ""], "caption": self.title, "frames": [frame]}
        shown = {"runs": [run], "headline": f"{audit.tree().headline}."}
        if not matrices:
            legend = " ".join([f"Its matrices have over {MAX_ENTRIES:,} entries, too many to draw.", *audit.notes])
            return shown | {"names": [], "labels": [], "predicted": [], "panels": [], "legend": legend}
        legend = " ".join(["Right answers are underlined.", self.outline, *audit.notes])
        return shown | matrices.layout() | {"guide": GUIDE, "legend": legend}

    def plot(self) -> Plot:
        scores = ", ".join(f"{name} {value}" for name, value, _ in self.audit.metrics())
        description = f"{self.title} {scores}."
        if self.matrices:
            note = f"{description} Percent of each row. {self.outline}"
            return confusion_plot.draw(self.matrices, description, note)
        with drawing(0.1, description, f"{description} {self.audit.tree().headline}.") as plot:
            return plot

    def other_plots(self) -> dict[str, Plot]:
        return {}

    def table(self) -> Table:
        return Table(self.matrices.table() if self.matrices else self.audit.groups.reset_index(), self.title)
