"""Our values beside the paper's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsb_book.figures.summaries import note, spread
from hsb_core.views.captions import caption
from hsb_core.views.style import BLUE, Plot, drawing
from hsb_core.views.tables import Table

Bars = Mapping[str, tuple[Sequence[float], float | None]]  # name -> (our values by seed, the paper's value)


def bars(groups: Mapping[str, Bars], results: Sequence[Any], of: str = "Name") -> tuple[Plot, Table]:
    """Our means as bars and runs as dots, beside the paper's values; a panel for each of `groups`. Also their table."""
    names = list(next(iter(groups.values())))
    compared = any(printed is not None for rows in groups.values() for _, printed in rows.values())
    shift, thickness = (0.19, 0.36) if compared else (0, 0.6)
    with drawing(1.0 + 0.45 * len(names), f"{' and '.join(groups)} of {', '.join(names)}", caption(results)) as plot:
        panels = plot.figure.subplots(1, len(groups), sharey=True, squeeze=False).flat
        for axes, (title, rows) in zip(panels, groups.items(), strict=True):
            for y, (ours, printed) in enumerate(rows.values()):
                pairs = [(y - shift, float(np.mean(ours)), BLUE, "ours")]
                pairs += [] if printed is None else [(y + shift, printed, "#b8bec6", "the paper")]
                for at, value, colour, label in pairs:
                    axes.barh(at, value, thickness, color=colour, label=label if y == 0 else None)
                    end = max(value, 0, *ours) if label == "ours" else max(value, 0)
                    axes.text(end + 2, at, f"{value:z.1f}", va="center", size=8.5)
                if len(ours) > 1:
                    axes.plot(ours, [y - shift] * len(ours), "o", color="black", mfc="white", markersize=3)
            axes.set_yticks(range(len(names)), names)
            axes.set_xticks(range(0, 101, 25))
            axes.set(title=f"{title} (%)", xlim=(min(0, axes.get_xlim()[0]), 116), ylim=(len(names) - 0.45, -0.55))
        if compared:
            plot.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    points = [
        (title, name, source, value)
        for title, rows in groups.items()
        for name, (ours, printed) in rows.items()
        for source, value in [*(("ours", value) for value in ours), ("the paper", printed)]
    ]
    plot.numbers = pd.DataFrame(points, columns=["metric", of, "source", "percent"]).dropna()
    columns = {of: names}
    for title, rows in groups.items():
        columns[title] = [spread(ours, 2) for ours, _ in rows.values()]
        if compared:
            columns[f"{title}, the paper"] = [spread([value], 2) for _, value in rows.values()]
    return plot, Table(pd.DataFrame(columns), note(results))
