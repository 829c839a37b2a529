"""One slab feature under four sliders. Every position is computed beforehand, so it works with no kernel."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsb_core.errors import HSBError
from hsb_core.slabs.data import Feature, SlabSettings
from hsb_core.views.style import BLUE, GREY, ORANGE, Plot, drawing
from hsb_core.views.widget import Widget

GRID: dict[str, tuple[str, tuple[float, ...]]] = {
    "slabs": ("Slabs s", (2, 3, 5, 7, 9)),
    "margin": ("Margin γ", (0.025, 0.05, 0.1, 0.15, 0.2)),
    "p_plus": ("Side probability P⁺", (1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 2 / 3, 0.8, 0.9)),
    "noise": ("Noise ζ", (0.0, 0.1, 0.2, 0.4)),
}
LABEL_COLOURS = {1: ORANGE, -1: BLUE, 0: "#9aa1aa"}
STATIC = Path(__file__).parent.parent / "static"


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


def feature(slabs: int, margin: float, p_plus: float, noise: float) -> Feature:
    sides = {"p_plus": p_plus} if slabs > 4 else {}
    _, complex_ = SlabSettings.checked({"slabs": slabs, "margin": margin, "noise": noise}, sides).features()
    return replace(complex_, noise=noise)


def _position(slabs: int, margin: float, p_plus: float, noise: float) -> dict[str, Any]:
    if margin * (slabs - 1) >= 1:  # the library's message offers a setting that has no slider
        return {"text": f"A margin of {margin:g} leaves no room for {slabs} slabs: lower the margin, or take fewer."}
    try:
        shown = feature(slabs, margin, p_plus, noise)
    except HSBError as error:
        return {"text": str(error)}
    text = f"Slab length {shown.length:.3f}. Variance of the slabs: {shown.variance(1):.3f} for y = +1, "
    text += f"{shown.variance(-1):.3f} for y = −1. This column alone scores {100 - 50 * shown.noise:g}%."
    return {"bars": density(shown), "text": text + " With so few slabs P⁺ has no effect." * (slabs <= 4)}


class SlabFeature(Widget):
    """The density of one slab column given each label, under sliders for its four settings."""

    module = STATIC / "slab_feature.js"
    styles = (*Widget.styles, STATIC / "slab_feature.css")

    def __init__(self, slabs: int = 5, margin: float = 0.1, p_plus: float = 0.25, noise: float = 0.0) -> None:
        self.feature = feature(slabs, margin, p_plus, noise)
        start = dict(zip(GRID, (slabs, margin, p_plus, noise), strict=True))
        axes = {name: sorted({*values, start[name]}) for name, (_, values) in GRID.items()}
        sliders = [
            {
                "key": name,
                "name": GRID[name][0],
                "values": [f"{v:.3g}" for v in values],
                "start": values.index(start[name]),
            }
            for name, values in axes.items()
        ]
        grid: Iterable[Any] = itertools.product(*axes.values())
        positions = [_position(*values) for values in grid]
        self.data = {"sliders": sliders, "positions": positions}

    def plot(self) -> Plot:
        return anatomy(self.feature)
