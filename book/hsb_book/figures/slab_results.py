"""The four accuracies of slab runs, as curves and as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hsb_book.figures.line_plots import curves
from hsb_book.figures.score_tables import means
from hsb_book.studies import BALANCED, DEFAULT_SIDE
from hsb_core.slabs.runs import SlabResult
from hsb_core.views.style import Plot
from hsb_core.views.tables import Table

ACCURACIES = {
    "train": "training",
    "validation": "validation",
    "s_randomized": "S-randomized",
    "sc_randomized": "Sᶜ-randomized",
}
COLUMNS = {"s_randomized": "S", "sc_randomized": "Sᶜ", "train": "Training", "validation": "Validation"}
STYLES = {name: style for style, name in enumerate(ACCURACIES)} | {"s_randomized_train": 2, "sc_randomized_train": 3}
COMPARED = dict.fromkeys(DEFAULT_SIDE.items(), "default") | dict.fromkeys(
    BALANCED.items(), "balanced"
)  # by dataset, P⁺
HEADINGS = {
    "d": "dimensions d",
    "n": "training rows",
    "p_plus": "side probability P⁺",
    "noise": "noise ζ",
}
MEANING = (
    "S-randomized is accuracy with the simple column shuffled: near 50 the network relies on that column, and near "
    "100 it does not. Sᶜ-randomized shuffles the complex columns instead."
)


def slab_curves(
    table: pd.DataFrame,
    x: str,
    results: Sequence[SlabResult],
    by: Sequence[str] = ("dataset",),
    series: Mapping[str, str] = ACCURACIES,
    **options: Any,
) -> Plot:
    """The four accuracies against one column of a table of slab runs. Each looks the same in every plot.

    Along P⁺, the two values that the claim on balance compares are marked.
    """
    if x == "p_plus":
        table = table.assign(compared=[COMPARED.get(case) for case in zip(table["dataset"], table[x], strict=True)])
        options.setdefault("marks", "compared")
    if series.keys() <= STYLES.keys():
        options.setdefault("styles", [STYLES[name] for name in series])
    return curves(table, x, series, results, by=by, xlabel=HEADINGS.get(x, x), note=MEANING, **options)


def slab_means(table: pd.DataFrame, keys: Sequence[str], results: Sequence[SlabResult]) -> Table:
    """The four accuracies as means over seeds, for each combination of the columns `keys`."""
    headings = {key: (text := HEADINGS.get(key, key))[0].upper() + text[1:] for key in keys}
    shown = means(table, headings, COLUMNS, results)
    return Table(shown.frame, f"{shown.caption} {MEANING}")
