"""Which of two cues is simpler, from runs that couple them both ways."""

import math
from collections.abc import Sequence
from statistics import fmean, variance

import pandas as pd

from hsb_book.figures.summaries import grouped, note, spread
from hsb_core.data.builtin import Patch
from hsb_core.runs.images import ImageResult
from hsb_core.views.tables import Table

CLEAR = 5  # points: a smaller difference is not called one


def _gate_variance(results: Sequence[ImageResult]) -> float:
    """Of the mean first gate. Seeds share their test images, so more seeds do not make up for few of those."""
    gates, coupling = [result.gates[0] for result in results], results[0].coupling
    fixed = [
        name for name, level in zip(coupling.level_names, coupling.levels, strict=True) if isinstance(level, Patch)
    ]
    usage = results[0].usage
    images = usage[(usage["split"] == "test") & ~usage["level"].isin(fixed)].groupby("level")["distinct"].sum().min()
    share = (fmean(gates) / 100 * images + 1) / (images + 2)  # so that 4 of 4 is not taken for certainty
    return 100**2 * share * (1 - share) / images + (variance(gates) / len(gates) if len(gates) > 1 else 0)


def _simpler(a: str, b: str, a_coarse: Sequence[ImageResult], b_coarse: Sequence[ImageResult]) -> str | None:
    lead = fmean(result.gates[0] for result in a_coarse) - fmean(result.gates[0] for result in b_coarse)
    noise = 2 * math.sqrt(_gate_variance(a_coarse) + _gate_variance(b_coarse))
    winner, results = (a, a_coarse) if lead > 0 else (b, b_coarse)
    chance = 100 / results[0].coupling.shape[0]
    above_chance = fmean(result.gates[0] for result in results) - chance
    return winner if min(abs(lead), above_chance) >= CLEAR and abs(lead) >= noise else None


def ranking(results: Sequence[ImageResult]) -> tuple[Table, str]:
    """A table of every pair of cues that `results` couple both ways, and a sentence that sums it up.

    A cue is simpler if its first gate leads by 5 points and by two standard errors, and is 5 points above chance.
    """
    groups = grouped(results, lambda result: result.coupling.level_names)
    rows, wins = [], dict.fromkeys((cue for pair in groups for cue in pair), 0)
    for k, (a, b) in enumerate(groups):
        if (b, a) in list(groups)[k + 1 :]:
            if simpler := _simpler(a, b, groups[a, b], groups[b, a]):
                wins[simpler] += 1
            forward, backward = (spread(result.gates[0] for result in groups[pair]) for pair in ((a, b), (b, a)))
            gates = {"Gate 1, A coarse": forward, "Gate 1, B coarse": backward}
            rows.append({"Cue A": a, "Cue B": b, **gates, "Simpler": simpler or "no clear order"})
    order = ", ".join(f"{cue} {wins[cue]}" for cue in sorted(wins, key=lambda cue: -wins[cue]))
    text = f"Comparisons won, simplest cue first: {order}." if any(wins.values()) else "No clear order."
    return Table(pd.DataFrame(rows), note(results)), text
