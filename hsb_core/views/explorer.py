"""The confusion explorer, of scores or of an audit."""

from collections.abc import Iterable
from typing import Any

from hsb_core.errors import HSBError
from hsb_core.metrics.audit import Audit
from hsb_core.metrics.scores import Score
from hsb_core.runs.analyses import DFR
from hsb_core.runs.images import RunScore
from hsb_core.views.audit_view import AuditView
from hsb_core.views.score_view import ScoreView
from hsb_core.views.style import Plot
from hsb_core.views.tables import Table
from hsb_core.views.widget import STATIC, Widget


def _flattened(items: Iterable[Any]) -> list[Score]:
    found: list[Score] = []
    for item in items:
        if not isinstance(item, Score | DFR | list | tuple):
            kind = type(item).__name__
            raise HSBError(f"The explorer cannot show this {kind}: pass results, scores or DFRs, or one audit alone.")
        found += [item] if isinstance(item, Score) else _flattened(item.variants if isinstance(item, DFR) else item)
    return found


def _view(results: tuple[Any, ...]) -> ScoreView | AuditView:
    if len(results) == 1 and isinstance(results[0], Audit):
        return AuditView(results[0])
    once = {(s.spec.name, s.title) if isinstance(s, RunScore) else id(s): s for s in _flattened(results)}
    if not once:
        raise HSBError("The explorer has nothing to show: pass it a result.")
    return ScoreView(list(once.values()))


class ConfusionExplorer(Widget):
    """Interactive confusion matrices of results, scores or DFRs of one coupling, or of one audit."""

    module = STATIC / "explorer.js"

    def __init__(self, *results: Any) -> None:
        self._view = _view(results)
        self.data = self._view.payload()

    def plot(self) -> Plot:
        return self._view.plot()

    def plots(self) -> dict[str, Plot]:
        return super().plots() | self._view.other_plots()

    def table(self) -> Table:
        """Every result's counts: a row for each of its cells, and a column for each predicted label."""
        return self._view.table()
