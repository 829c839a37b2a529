"""Sweeps as figures: runs are dots and means are lines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator
from matplotlib.transforms import offset_copy

from hsb_core.views.captions import caption
from hsb_core.views.style import COLOURS, GREY, Plot, drawing

MARKERS, LINES = "os^Dv", ("-", "--", "-.", ":", "-")


def _number(value: float, _: object = None) -> str:
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:.3g}"


def _look(style: int) -> tuple[str, str, str]:
    return COLOURS[style % len(COLOURS)], MARKERS[style % len(MARKERS)], LINES[style % len(LINES)]


def _mark(axes: Axes, at: pd.Series, texts: pd.Series) -> None:
    """A labelled line at each value that has a text."""
    for value, text in texts.groupby(at).first().dropna().items():
        axes.axvline(value, color=GREY, linewidth=0.8, zorder=1)
        axes.text(value, 1.01, text, transform=axes.get_xaxis_transform(), ha="center", va="bottom", size=8, color=GREY)


def _panel(
    axes: Axes, rows: pd.DataFrame, x: str, series: Mapping[str, int], scale: str, joined: bool, marks: str
) -> None:
    at = rows[x]
    if scale == "category":
        values = list(dict.fromkeys(at))
        at = at.map(values.index)
        names = [value if isinstance(value, str) else _number(value) for value in values]
        slant = sum(max(map(len, name.splitlines())) for name in names) > 40
        axes.set_xticks(range(len(values)), names, rotation=45 * slant, ha="right" if slant else "center")
        axes.set_xlim(-0.4, len(values) - 0.6)
    else:
        axes.set_xscale(scale)
        if scale == "log" and at.nunique() <= 6:
            axes.set_xticks(at.unique())
        axes.xaxis.set_major_formatter(FuncFormatter(_number))
        axes.xaxis.set_minor_locator(NullLocator())
    capped = ~rows["converged"].astype(bool) if "converged" in rows else np.zeros(len(rows), bool)
    for k, (column, style) in enumerate(series.items()):
        if column in rows and rows[column].notna().any():
            (colour, marker, line), means = _look(style), rows[column].groupby(at).mean().dropna()
            if joined:
                axes.plot(means.index, means, line, color=colour, linewidth=1.6)
            faces = ["white" if hit else colour for hit in capped]
            dots = axes.scatter(at, rows[column], 20, faces, marker=marker, zorder=3)
            dots.set(edgecolor=colour, linewidth=0.9)
            nudge = 3 * (k - (len(series) - 1) / 2)  # points, so that series of equal value stay visible
            dots.set_offset_transform(offset_copy(axes.transData, axes.get_figure(root=True), nudge, units="points"))
    if marks:
        _mark(axes, at, rows[marks])
    axes.grid(axis="y")


def curves(
    table: pd.DataFrame,
    x: str,
    series: Mapping[str, str],
    results: Sequence[Any],
    *,
    by: Sequence[str],
    xlabel: str,
    scale: str = "linear",
    joined: bool = True,
    note: str = "",
    styles: Sequence[int] = (),
    marks: str = "",
) -> Plot:
    """Columns `series` (column -> name) against `x`, with a panel for each value of `by`.

    `scale` is `linear`, `log` or `category`. Runs that hit the step cap are hollow. `styles` numbers the look
    of each series, and the texts in the column `marks` label their values of `x`.
    """
    looks = dict(zip(series, styles or range(len(series)), strict=True))
    groups = list(table.groupby(list(by), sort=False))
    columns = 3 if len(groups) % 3 == 0 else min(2, len(groups))
    rows = -(-len(groups) // columns)
    description = f"{', '.join(series.values())} against {xlabel}"
    note = f"{caption(results)} Dots are runs{' and lines are means' * joined}. {note}"
    with drawing(0.6 + 2.5 * rows, description, note) as plot:
        grid = plot.figure.subplots(rows, columns, sharey=True, squeeze=False)
        for axes, (key, part) in zip(grid.flat, groups, strict=False):
            _panel(axes, part, x, looks, scale, joined, marks)
            axes.set_title(", ".join(map(str, key)), pad=15 if marks else None)
            axes.set_xlabel(xlabel)
        for axes in grid.flat[len(groups) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel("percent")
        keys = [
            Line2D([], [], color=colour, marker=marker, ls=line * joined, ms=4.5, label=name)
            for name, (colour, marker, line) in zip(series.values(), map(_look, looks.values()), strict=True)
        ]
        if "converged" in table and not table["converged"].all():
            keys.append(Line2D([], [], color=GREY, marker="o", mfc="white", ls="", ms=4.5, label="hit the step cap"))
        plot.figure.legend(handles=keys, loc="outside upper center", ncols=5, columnspacing=1.2, fontsize=9)
    plot.numbers = table.filter(list(dict.fromkeys([*by, x, "profile", "seed", *series, "converged"])))
    return plot
