"""The figures, tables and computed answers of the chapters beyond the papers."""

from collections.abc import Sequence
from statistics import fmean

import pandas as pd

from hsb_core.experiments import analyses
from hsb_core.experiments.catalog import PAPER_ACCURACIES
from hsb_core.experiments.result import Result
from hsb_core.experiments.specs import is_full_protocol
from hsb_core.views.curves import curves
from hsb_core.views.figure import Plot
from hsb_core.views.reports import grouped, means, note
from hsb_core.views.tables import Table, spread

FORMED = 75  # a gate counts as formed from the first monitored step that reaches this
CLEAR = 5  # points: a smaller difference is not called one


def formation(runs: Sequence[Result]) -> tuple[Plot, Table, str]:
    """The gates against training steps."""
    steps = [(run, step, score) for run in runs for step, score in run.history.items()]
    table = pd.DataFrame({"coupling": run.coupling.name, "step": step} | score.metrics() for run, step, score in steps)
    depth = max(len(run.gates) for run in runs)
    series = {f"gate_{k}": f"gate {k}" for k in range(1, depth + 1)}
    plot = curves(table, "step", series, runs, by=["coupling"], xlabel="training step", scale="log")
    rows, ordered, ratios = [], 0, []
    for name, group in grouped(runs, lambda run: run.coupling.name).items():
        levels = group[0].coupling.level_names
        firsts = [
            [min((t for t, s in run.history.items() if s.gates[k] >= FORMED), default=None) for k in range(len(levels))]
            for run in group
        ]
        ordered += sum(row[0] is not None and (row[-1] is None or row[0] < row[-1]) for row in firsts)
        ratios += [row[-1] / row[0] for row in firsts if row[0] and row[-1]]
        for k, level in enumerate(levels):
            when = ", ".join("never" if row[k] is None else f"{row[k]:,}" for row in firsts)
            row = {"Coupling": name, "Gate": f"{k + 1} ({level})", f"First step at {FORMED}%, by seed": when}
            rows.append(row | {"Final": spread(run.gates[k] for run in group)})
    text = (
        f"In {ordered} of {len(runs)} runs the first gate reaches {FORMED}% at an earlier monitored step than the last."
    )
    if ratios:
        text += f" Where both get there, the last takes {min(ratios):.1f} to {max(ratios):.1f} times as long."
    return plot, Table(pd.DataFrame(rows), note(runs)), text


def leak(runs: Sequence[Result]) -> tuple[Plot, Plot, Table, str]:
    """Gates, AHCA and DFR against the leak."""
    rows = []
    for run in runs:
        after = {f"dfr_{variant}": getattr(analyses.dfr(run), variant).pcs for variant in analyses.VARIANTS}
        rows.append({"coupling": run.coupling.name, "leak": f"{100 * run.spec.recipe.leak:g}%"} | run.metrics() | after)
    table = pd.DataFrame(rows)
    hierarchy = {"gate_1": "Gate 1", "gate_2": "Gate 2", "ahca": "AHCA"}
    accuracy = {"pcs": "PCS before DFR"} | {f"dfr_{variant}": title for variant, title in analyses.VARIANTS.items()}
    first, second = (
        curves(table, "leak", series, runs, by=["coupling"], xlabel="leak", scale="category")
        for series in (hierarchy, accuracy)
    )
    mean = table.groupby("leak", sort=False).mean(numeric_only=True)
    broken = mean.index[mean["gate_1"] < 95]
    text = f"The first gate is {mean['gate_1'].iloc[0]:.1f} with no leak. "
    text += f"It is first under 95 at a leak of {broken[0]}. " if len(broken) else "It is 95 or more at every leak. "
    repaired = ", ".join(f"{value:.1f} at {share}" for share, value in mean["dfr_repaired"].items())
    text += f"Accuracy after re-paired DFR is {repaired}."
    return first, second, means(table, {"leak": "Leak"}, hierarchy | accuracy, runs), text


def probes(runs: Sequence[Result]) -> tuple[Plot, Table, str]:
    """Layer probes of the runs of a coupling, then of its baseline."""
    spurious, baseline = grouped(runs, lambda run: run.coupling.name).values()
    core, parts = spurious[0].coupling.level_names[-1], []
    for name, group in (("spurious", spurious), ("baseline", baseline)):
        parts += [analyses.probes(run).reset_index().melt("stage", var_name="level", value_name=name) for run in group]
    table = pd.concat(parts, ignore_index=True)
    table["reads"] = "reading the " + table["level"] + " class"
    series = {"spurious": "spurious network", "baseline": "baseline network"}
    plot = curves(table, "stage", series, runs, by=["reads"], xlabel="probe after", scale="category")
    mean = table[table["level"] == core].groupby("stage", sort=False)[list(series)].mean()
    ours, behind = mean["spurious"], mean["baseline"] - mean["spurious"]
    text = (
        f"After {mean.index[-1]}, a probe reads the {core} class {ours.iloc[-1]:.1f}% of the time in the spurious "
        f"network, and {mean['baseline'].iloc[-1]:.1f}% in the baseline. The spurious network's best stage is "
        f"{ours.idxmax()}, at {ours.max():.1f}%. "
    )
    clear = behind.index[behind >= CLEAR]
    text += (
        f"The baseline first leads by {CLEAR} points after {clear[0]}."
        if len(clear)
        else f"The baseline never leads by {CLEAR} points."
    )
    return plot, means(table, {"level": "Probe for", "stage": "After"}, series, runs), text


def ranking(runs: Sequence[Result]) -> tuple[Table, str]:
    """Which of two cues is simpler, for every pair that `runs` couple both ways."""
    groups = grouped(runs, lambda run: run.coupling.level_names)
    rows, wins = [], dict.fromkeys((cue for pair in groups for cue in pair), 0)
    for (a, b), group in groups.items():
        if list(groups).index((a, b)) < list(groups).index((b, a)):
            forward, backward = ([run.gates[0] for run in g] for g in (group, groups[b, a]))
            lead = fmean(forward) - fmean(backward)
            simpler = a if lead >= CLEAR else b if lead <= -CLEAR else None
            wins |= {simpler: wins[simpler] + 1} if simpler else {}
            gates = {"Gate 1, A coarse": spread(forward), "Gate 1, B coarse": spread(backward)}
            rows.append({"Cue A": a, "Cue B": b, **gates, "Simpler": simpler or "no clear order"})
    order = sorted(wins, key=lambda cue: -wins[cue])
    text = "Comparisons won, simplest cue first: " + ", ".join(f"{cue} {wins[cue]}" for cue in order) + "."
    return Table(pd.DataFrame(rows), note(runs)), text


def stems(runs: Sequence[Result]) -> tuple[Table, str]:
    """Each stem's scores, and whose baseline is nearer to the paper's."""
    rows = pd.DataFrame({"coupling": run.coupling.name, "model": run.title} | run.metrics() for run in runs)
    series = {"ahca": "AHCA", "pcs": "PCS (accuracy)"}
    baselines = rows[rows["coupling"] == "cifar-baseline"].groupby("model")["pcs"].mean()
    printed, spec = PAPER_ACCURACIES["Baseline"]["standard"], runs[0].spec
    ours = " and ".join(f"{value:.1f} with {model}" for model, value in baselines.items())
    text = f"The baseline scores {ours}, so {(baselines - printed).abs().idxmin()} is nearer to the paper's {printed}."
    if not is_full_protocol(spec.profile, spec.overrides):
        text += " At this size that is only a hint, since either may gain from the full width and epochs."
    return means(rows, {"coupling": "Coupling", "model": "Model"}, series, runs), text
