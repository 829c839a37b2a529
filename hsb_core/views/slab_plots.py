"""The figures and tables of the slab study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from hsb_core.data.slabs import Feature, draw
from hsb_core.experiments.slab_runs import SlabResult, SlabSpec
from hsb_core.views import reports
from hsb_core.views.curves import curves
from hsb_core.views.figure import BLUE, GREY, ORANGE, Plot, drawing
from hsb_core.views.tables import Table

ACCURACIES = {
    "train": "training",
    "validation": "validation",
    "s_randomized": "S-randomized",
    "sc_randomized": "Sᶜ-randomized",
}
COLUMNS = {"train": "Training", "validation": "Validation", "s_randomized": "S", "sc_randomized": "Sᶜ"}
AUTHORS = {"s_randomized_train": "S-randomized, training set", "sc_randomized_train": "Sᶜ-randomized, training set"}
HEADINGS = {
    "dataset": "Dataset",
    "activation": "Activation",
    "d": "dimensions d",
    "n": "training rows",
    "rows": "Size",
    "p_plus": "side probability P⁺",
    "noise": "noise ζ",
    "network": "Network",
    "varied": "Varied",
    "run": "seed of what is varied",
}
LABEL_COLOURS = {1: ORANGE, -1: BLUE, 0: "#9aa1aa"}


def frame(runs: Sequence[SlabResult]) -> pd.DataFrame:
    """One row a run, with every setting in force and the metrics."""
    rows = []
    for run in runs:
        spec, recipe = run.spec, run.spec.recipe
        network = f"{recipe.depth} hidden, rate {recipe.lr:g}" + f", momentum {recipe.momentum:g}" * bool(
            recipe.momentum
        )
        row = {"dataset": spec.dataset, "rows": f"{recipe.n:,} rows", "network": network}
        rows.append(row | {name: spec.setting(name) for name in type(recipe).model_fields} | run.metrics())
    return pd.DataFrame(rows)


def sweep(runs: Sequence[SlabResult], x: str, by: Sequence[str] = ("dataset",), **options: Any) -> Plot:
    """The four accuracies against one setting."""
    return curves(frame(runs), x, options.pop("series", ACCURACIES), runs, by=by, xlabel=HEADINGS[x], **options)


def table(runs: Sequence[SlabResult], *keys: str) -> Table:
    rows = frame(runs)
    rows = rows.sort_values(list(keys), kind="stable") if "network" not in keys else rows
    return reports.means(rows, {key: HEADINGS[key][0].upper() + HEADINGS[key][1:] for key in keys}, COLUMNS, runs)


def scatter(specs: Sequence[SlabSpec], rows: int = 1500) -> Plot:
    """The simple column against a complex one, before the rotation."""
    note = f"Seed {specs[0].seed}; {rows:,} rows each, before the rotation. Points in the gaps are the noise."
    with drawing(3.0, "The simple column against a complex one, coloured by label", note) as plot:
        for axes, spec in zip(plot.figure.subplots(1, len(specs), sharey=True, squeeze=False).flat, specs, strict=True):
            data = draw(spec.recipe, rows, spec.setting("data_seed"), "train")
            for label, marker in ((1, "o"), (-1, "x")):
                x, y = data.raw[data.y == label, :2].T
                axes.scatter(x, y, 4, LABEL_COLOURS[label], marker, linewidths=0.6, label=f"y = {label:+d}")
            axes.set(title=spec.dataset, xlabel="simple column")
        plot.figure.axes[0].set_ylabel("a complex column")
        plot.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2, markerscale=2.5)
    return plot


def density(feature: Feature) -> list[list[float]]:
    """A feature's density given the label, as [start, end, height, label]. Noise has label 0: it is in both."""
    half, clean = feature.length / 2, (1 - feature.noise) / feature.length
    slabs = zip(feature.centres, feature.probabilities, feature.labels, strict=True)
    bars = [[centre - half, centre + half, clean * p, label] for centre, p, label in slabs]
    bars += [[*gap, feature.noise / np.diff(feature.gaps).sum(), 0] for gap in feature.gaps if feature.noise]
    return np.round(bars, 4).tolist()


def anatomy(feature: Feature) -> Plot:
    note = f"Variance of the slabs: {feature.variance(1):.3f} for y = +1 and {feature.variance(-1):.3f} for y = −1."
    with drawing(2.6, f"The density of a {len(feature.centres)}-slab feature given each label", note) as plot:
        axes, names = plot.figure.subplots(), {1: "y = +1", -1: "y = −1", 0: "noise, either label"}
        for start, end, height, label in density(feature):
            axes.bar(
                start,
                height,
                end - start,
                align="edge",
                color=LABEL_COLOURS[int(label)],
                label=names.pop(int(label), None),
            )
        axes.set(xlabel="value of the feature", ylabel="density given the label")
        axes.legend(labelcolor=GREY)
    return plot


def control(runs: Sequence[SlabResult]) -> tuple[Plot, Table, str]:
    """The two-by-two control: its figure, its table, and what its numbers say."""
    rows, features = frame(runs), [run.spec.recipe.features()[1] for run in runs]
    rows["equal"] = [abs(f.variance(1) - f.variance(-1)) < 1e-3 for f in features]
    rows["balanced"] = np.isclose(rows["p_plus"], 2 / 3)
    rows["slabs"] = [f"inner slabs at ±{f.centres[3]:.2f}" for f in features]
    rows["modes"] = np.where(rows["balanced"], "balanced", "unbalanced")
    rows["variances"] = [f"{f.variance(1):.3f}, {f.variance(-1):.3f}" for f in features]
    rows["case"] = rows["modes"] + np.where(rows["equal"], ",\nequal variances", ",\nvariance gap")
    plot = curves(rows, "case", ACCURACIES, runs, by=["slabs"], xlabel="modes of the positive class", scale="category")
    keys = {"slabs": "Geometry", "modes": "Modes", "variances": "Class variances"}
    # Within a geometry, balancing opens the gap in the first and closes it in the second.
    s = rows.groupby(["balanced", "equal"])["s_randomized"].mean()
    opens, closes = s[True, False] - s[False, True], s[True, True] - s[False, False]
    effects = {"the balance": (opens + closes) / 2, "the variance gap": (opens - closes) / 2}
    helping = " and ".join(name for name, effect in effects.items() if effect >= 5)
    text = (
        f"Balancing moves S-randomized accuracy by {opens:+.1f} points where it opens a variance gap, and by "
        f"{closes:+.1f} where it closes one. If the two effects add, "
        + " and ".join(f"{name} is worth {effect:+.1f}" for name, effect in effects.items())
        + (f". So these runs credit {helping}." if helping else ". So these runs credit neither.")
    )
    return plot, reports.means(rows, keys, dict(list(COLUMNS.items())[1:]), runs), text


def initialization(runs: Sequence[SlabResult]) -> tuple[Plot, Table]:
    """Runs on one dataset that differ only in their initial weights, or only in their batch order."""
    rows = frame(runs)
    sides = (("initial weights", "init_seed", "order_seed"), ("batch order", "order_seed", "init_seed"))
    both = pd.concat(
        rows[rows[fixed] == rows["data_seed"]].assign(varied=name, run=rows[seed]) for name, seed, fixed in sides
    )
    both = both.reset_index(drop=True)
    plot = curves(both, "run", ACCURACIES, runs, by=["varied"], xlabel=HEADINGS["run"], scale="category", joined=False)
    ranges = both.groupby("varied", sort=False)["s_randomized"].agg(["size", "min", "max", np.ptp]).reset_index()
    ranges.columns = ["Varied", "Runs", "Lowest S-randomized", "Highest", "Range"]
    return plot, Table(ranges, reports.note(runs))
