"""Results as tables and charts: the short calls that notebooks make."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from hsb_core.experiments.analyses import VARIANTS, dfr
from hsb_core.experiments.catalog import CATEGORIES, PAPER_ACCURACIES, PAPER_SCORES, known_as
from hsb_core.experiments.result import Outcome, Result
from hsb_core.metrics.scores import ideal
from hsb_core.views import plots
from hsb_core.views.captions import caption
from hsb_core.views.figure import Plot
from hsb_core.views.tables import Table, spread, units


def grouped(runs: Iterable[Any], key: Any) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for run in runs:
        groups.setdefault(key(run), []).append(run)
    return groups


def note(runs: Sequence[Any]) -> str:
    several = len({run.spec.name for run in runs}) > len({run.spec.family for run in runs})
    return f"{caption(runs)} {units(several)}"


def printed(run: Outcome) -> dict[str, float]:
    """What the paper prints for this coupling and kind of model, if anything."""
    comparable = run.title in ("resnet18", "resnet18-imagenet-stem")
    return PAPER_SCORES.get(known_as(run.coupling) or "", {}) if comparable else {}


def scores(runs: Sequence[Outcome]) -> Table:
    """AHCA, PCS and the gates of one coupling, beside the paper's values and a classifier with no shortcut."""
    coupling, reference = runs[0].coupling, ideal(runs[0].coupling).metrics()
    names = {"ahca": "AHCA", "pcs": "PCS"}
    names |= {f"gate_{k + 1}": f"Gate {k + 1} ({level})" for k, level in enumerate(coupling.level_names)}
    names |= {"worst_group": "Worst group"}
    columns: dict[str, Any] = {"Metric": list(names.values())}
    for title, group in grouped(runs, lambda run: run.title).items():
        measured = pd.DataFrame(run.metrics() for run in group)
        columns[f"Ours, {title}"] = [spread(measured[name], 2) or "undefined" for name in names]
    if paper := printed(runs[0]):
        several = len({run.title for run in runs}) > 1
        columns[f"The paper, {runs[0].title}" if several else "The paper"] = [
            spread([paper.get(name)], 2) for name in names
        ]
    columns["Perfect, with no shortcut"] = [spread([reference[name]], 2) for name in names]
    return Table(pd.DataFrame(columns), f"{coupling.name}. {note(runs)}")


def _by_coupling(runs: Sequence[Result]) -> dict[str, plots.Bars]:
    groups = grouped(runs, lambda run: run.coupling.name).items()
    return {
        metric.upper(): {name: ([getattr(r, metric) for r in g], printed(g[0]).get(metric)) for name, g in groups}
        for metric in ("ahca", "pcs")
    }


def _by_network(runs: Sequence[Result]) -> dict[str, plots.Bars]:
    spurious, baseline = grouped(runs, lambda run: run.coupling.name).values()
    after = [dfr(run) for run in spurious]
    rows = {"Spurious": spurious} | {title: [getattr(x, variant) for x in after] for variant, title in VARIANTS.items()}
    comparable = bool(printed(spurious[0]))
    return {
        f"{kind.capitalize()} accuracy": {
            name: (
                [run.pcs if kind == "standard" else run.semantic(CATEGORIES) for run in group],
                PAPER_ACCURACIES[name.split()[0]][kind] if comparable else None,
            )
            for name, group in (rows | {"Baseline": baseline}).items()
        }
        for kind in ("standard", "semantic")
    }


def _compared(groups: dict[str, plots.Bars], runs: Sequence[Result], first: str) -> tuple[Plot, Table]:
    columns: dict[str, Any] = {first: list(next(iter(groups.values())))}
    for title, rows in groups.items():
        columns[title] = [spread(ours, 2) for ours, _ in rows.values()]
        columns[f"{title}, the paper"] = [spread([value], 2) for _, value in rows.values()]
    return plots.bars(groups, runs), Table(pd.DataFrame(columns), note(runs))


def couplings_compared(runs: Sequence[Result]) -> tuple[Plot, Table]:
    """Figure 4a."""
    return _compared(_by_coupling(runs), runs, "Coupling")


def remedies_compared(runs: Sequence[Result]) -> tuple[Plot, Table]:
    """Figure 4b, from the runs of `mnist-cifar` and then of `cifar-baseline`."""
    return _compared(_by_network(runs), runs, "Network")


def splits(run: Outcome) -> Table:
    """The score of every level that competed at each step of the inferred tree."""
    rows = [
        {
            "Step": step,
            "Level": level,
            "Score": score,
            "Chosen": ("yes, a near tie" if split.near_tie else "yes") * (level == split.level),
        }
        for step, split in enumerate(run.tree().splits, start=1)
        for level, score in split.scores.items()
    ]
    text = "A score is the share of a level's information that reaches the predictions."
    return Table(pd.DataFrame(rows, columns=["Step", "Level", "Score", "Chosen"]), f"{caption([run])} {text}")


def pulls(runs: Sequence[Outcome]) -> Table:
    """For each class of the first level, the share of its test examples predicted as one of its own labels."""
    coupling, rows = runs[0].coupling, []
    for (number,), leaves in coupling.groups(1).items():
        name, labels = coupling.classes[0][number], [coupling.labels[leaf] for leaf in leaves]
        row = {coupling.level_names[0]: name, "Its labels": ", ".join(labels)}
        row["Predicted as one of them"] = spread(run.share([name], *labels) for run in runs)
        rows.append(row | {"With no shortcut": spread([100 * len(leaves) / len(coupling.labels)])})
    return Table(pd.DataFrame(rows), note(runs))


def means(table: pd.DataFrame, keys: dict[str, str], series: dict[str, str], runs: Sequence[Any]) -> Table:
    """Means of `series` for each combination of `keys`; both map a column to its heading."""
    groups = table.groupby(list(keys), sort=False)
    frame = groups[[name for name in series if name in table]].agg(spread)
    if "converged" in table:
        frame["Converged"] = groups["converged"].agg(lambda runs: f"{runs.sum()} of {len(runs)}")
    frame = frame.reset_index()
    frame[list(keys)] = frame[list(keys)].map(
        lambda v: f"{v:,}" if isinstance(v, int) else v if isinstance(v, str) else f"{v:.3g}"
    )
    return Table(frame.rename(columns=keys | series), note(runs))


def usage(run: Result) -> Table:
    return Table(run.usage.rename(columns=str.capitalize), f"{run.coupling.name}. {caption([run])}")
