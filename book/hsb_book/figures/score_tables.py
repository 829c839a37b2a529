"""Tables of the scores of image runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hsb_book import paper
from hsb_book.figures.bar_plots import Bars, bars
from hsb_book.figures.summaries import grouped, note, spread
from hsb_core.metrics.scores import ideal
from hsb_core.runs.analyses import DFR, VARIANTS
from hsb_core.runs.images import RunScore
from hsb_core.views.style import Plot
from hsb_core.views.tables import Table


def scores(results: Sequence[RunScore]) -> Table:
    """AHCA, PCS and the gates of one coupling, beside the paper's values and a classifier with no shortcut."""
    coupling, reference = results[0].coupling, ideal(results[0].coupling).metrics()
    names = {"ahca": ("AHCA", "follows the hierarchy"), "pcs": ("PCS", "plain accuracy")}
    for k, level in enumerate(coupling.level_names, start=1):
        meaning = "right when the cues agree" if k == len(coupling.levels) else "follows this cue"
        names[f"gate_{k}"] = f"Gate {k} ({level})", meaning
    names["worst_group"] = "Worst group", "accuracy of the hardest cell"
    columns: dict[str, Any] = dict(zip(("Metric", "Meaning"), zip(*names.values(), strict=True), strict=True))
    models = grouped(results, lambda result: result.title)
    for title, group in models.items():
        measured = pd.DataFrame(result.metrics() for result in group)
        columns[f"Ours, {title}"] = [spread(measured[name], 2) or "undefined" for name in names]
    if printed := paper.printed(results[0]):
        heading = f"The paper, {results[0].title}" if len(models) > 1 else "The paper"
        columns[heading] = [spread([printed.get(name)], 2) for name in names]
    columns["Perfect, with no shortcut"] = [spread([reference[name]], 2) for name in names]
    return Table(pd.DataFrame(columns), f"{coupling.name}. {note(results)}")


def remedies(spurious: Sequence[RunScore], after: Sequence[DFR], baseline: Sequence[RunScore]) -> tuple[Plot, Table]:
    """Accuracy before and after last-layer retraining and of the baseline, beside the paper's figure 4b."""
    retrained = {title: [getattr(dfr, variant) for dfr in after] for variant, title in VARIANTS.items()}
    groups: dict[str, Bars] = {}
    for kind, categories in (("accuracy", ()), ("semantic accuracy", paper.CATEGORIES)):
        groups[kind.capitalize()] = {
            name: (
                [result.semantic(categories) for result in results],
                paper.accuracy(name, spurious[0], kind),
            )
            for name, results in {"Spurious": spurious, **retrained, "Baseline": baseline}.items()
        }
    return bars(groups, [*spurious, *baseline], "Network")


def pulls(results: Sequence[RunScore]) -> Table:
    """For each class of the first level, the share of its test examples predicted as one of its own labels."""
    coupling, rows = results[0].coupling, []
    for (number,), leaves in coupling.groups(1).items():
        name, labels = coupling.classes[0][number], [coupling.labels[leaf] for leaf in leaves]
        row = {coupling.level_names[0]: name, "Its labels": ", ".join(labels)}
        row["Predicted as one of them"] = spread(result.share([name], *labels) for result in results)
        rows.append(row | {"With no shortcut": spread([100 * len(leaves) / len(coupling.labels)])})
    return Table(pd.DataFrame(rows), note(results))


def means(table: pd.DataFrame, keys: Mapping[str, str], series: Mapping[str, str], results: Sequence[Any]) -> Table:
    """Means over seeds of the columns `series`, for each combination of `keys`. Both map a column to its heading."""
    groups = table.groupby(list(keys), sort=False)
    frame = groups[[name for name in series if name in table]].agg(spread)
    if "converged" in table:
        frame["Converged"] = groups["converged"].agg(lambda runs: f"{runs.sum()} of {len(runs)}")
    frame = frame.reset_index()
    frame[list(keys)] = frame[list(keys)].map(
        lambda v: f"{v:,}" if isinstance(v, int) else v if isinstance(v, str) else f"{v:.3g}"
    )
    return Table(frame.rename(columns={**keys, **series}), note(results))
