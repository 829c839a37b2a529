"""Confusion matrices as a still figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from hsb_core.metrics.scores import Score
from hsb_core.runs.images import RunScore
from hsb_core.views.captions import caption
from hsb_core.views.matrices import Matrices, Panel, matrices_of
from hsb_core.views.style import BLUE, ORANGE, Plot, drawing

MOST_PANELS, MOST_NAMES = 24, 40  # that are drawn: matrices, and names on an axis
MOST_NUMBERED = 16  # columns of a matrix whose cells show their numbers
BLUES = LinearSegmentedColormap.from_list("blues", ["#f7f9fe", BLUE])


def _draw_panel(axes: Axes, matrices: Matrices, panel: Panel, counts: np.ndarray) -> None:
    rows, columns = counts.shape
    shares = 100 * (counts / counts.sum(1, keepdims=True).clip(1e-12))  # an empty row stays blank
    axes.imshow(shares, cmap=BLUES, vmin=0, vmax=100)
    for (true, predicted), share in np.ndenumerate(shares) if columns <= MOST_NUMBERED else ():
        if share >= 0.5:
            style = {"color": "white" if share > 62 else "black", "size": min(10, 75 / columns)}
            number = str(int(share + 0.5))  # a half rounds up, as in the explorer
            axes.text(predicted, true, number, ha="center", va="center", in_layout=False, **style)
    if panel.coupled:
        box = Rectangle((panel.coupled[0] - 0.5, -0.5), len(panel.coupled), rows, fill=False, clip_on=False)
        axes.add_patch(box).set(edgecolor=ORANGE, linewidth=2.2, linestyle="-" if panel.seen else "--")
    step, slant = -(-columns // MOST_NAMES), 45 if max(map(len, matrices.predicted)) > 3 else 0
    axes.set_xticks(
        range(0, columns, step), matrices.predicted[::step], rotation=slant, ha="right" if slant else "center"
    )
    axes.set_yticks(range(0, rows, step), matrices.labels[::step])
    axes.set(title=panel.title, xlabel="predicted", ylabel="true")
    axes.tick_params(length=0, labelsize=8.5)
    axes.spines[:].set_visible(False)


def draw(matrices: Matrices, description: str, note: str) -> Plot:
    """The matrices in percent of each row, two abreast."""
    panels = matrices.panels[:MOST_PANELS]
    columns = min(2, len(panels))
    rows = -(-len(panels) // columns)
    note += f" The first {MOST_PANELS} matrices are shown." * (len(matrices.panels) > MOST_PANELS)
    with drawing(3.5 * rows, description, note, numbers=matrices.table()) as plot:
        grid = list(plot.figure.subplots(rows, columns, squeeze=False).flat)
        for axes, panel, counts in zip(grid, panels, matrices.counts, strict=False):
            _draw_panel(axes, matrices, panel, counts)
        for axes in grid[len(panels) :]:
            axes.remove()
    return plot


def named(score: Score) -> str:
    """The start of a caption, for a score that knows its run."""
    return f"{score.coupling.name}, {score.title}. {caption([score])} " if isinstance(score, RunScore) else ""


def confusion(score: Score) -> Plot:
    """One matrix for each combination of coarse classes, in percent of each row, with the coupled labels outlined."""
    note = named(score) + "Percent of each row; the outline marks the labels coupled with the cue in training."
    return draw(matrices_of(score), f"Confusion matrices of {score.coupling.name}: {score.headline}", note)
