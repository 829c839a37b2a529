"""Plots of examples, confusion matrices and inferred trees."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from hsb_core.data.imageset import ImageSet
from hsb_core.metrics.scores import Score
from hsb_core.metrics.tree import Node
from hsb_core.runs.images import RunScore
from hsb_core.views.captions import caption
from hsb_core.views.matrices import matrices, panels
from hsb_core.views.style import BLUE, GREY, ORANGE, WIDTH, Plot, drawing
from hsb_core.views.thumbnails import first_of_each_label, monitor_set, rgb_tiles

__all__ = ["confusion", "examples", "mistakes", "tree"]

MOST_ROWS, MOST_PANELS, MOST_NAMES = 40, 24, 40  # that are drawn: rows of examples, matrices, and names on an axis
BLUES = LinearSegmentedColormap.from_list("blues", ["#f7f9fe", BLUE])


def _mosaic(axes: Axes, tiles: np.ndarray, names: Sequence[str]) -> None:
    """Draw tiles [row, example, source, H, W, 3], with an example's sources touching and a name for each row."""
    rows, columns, sources, size = tiles.shape[:4]
    gap = max(2, size // 8)
    examples = tiles.transpose(0, 3, 1, 2, 4, 5).reshape(rows, size, columns, sources * size, 3)
    padded = np.pad(examples, ((0, 0), (gap // 2, gap // 2), (0, 0), (gap, gap), (0, 0)), constant_values=255)
    axes.imshow(padded.reshape(rows * padded.shape[1], -1, 3), interpolation="nearest")
    for row, column in np.ndindex(rows, columns):  # a frame, so that white images have an edge
        corner = (column * padded.shape[3] + gap - 0.5, row * padded.shape[1] + gap // 2 - 0.5)
        axes.add_patch(Rectangle(corner, sources * size, size, fill=False, color=GREY, linewidth=0.4))
    axes.set_yticks((np.arange(rows) + 0.5) * padded.shape[1], names)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def examples(*sets: ImageSet) -> Plot:
    """The first examples of one or several sets: a row for each label."""
    columns, couplings = min(2, len(sets)), [examples.coupling for examples in sets]
    rows, across = -(-len(sets) // columns), 4 if columns == 2 else 12
    leaves = max(len(coupling.labels) for coupling in couplings)
    note = "Images that touch make one example." + f" The first {MOST_ROWS} labels are shown." * (leaves > MOST_ROWS)
    description = "Examples. " + ". ".join(coupling.describe() for coupling in couplings)
    longest = max(len(" + ".join(path)) for coupling in couplings for path in coupling.paths)
    tile = max(0.25, (WIDTH / columns - 0.08 * longest) / across * 0.95)  # inches, in the room that the names leave
    with drawing(rows * (0.4 + min(leaves, MOST_ROWS) * tile), description, note) as plot:
        for axes, shown in zip(plot.figure.subplots(rows, columns, squeeze=False).flat, sets, strict=False):
            coupling, n = shown.coupling, max(1, across // sum(map(bool, shown.pools)))
            tiles = rgb_tiles(first_of_each_label(shown, n).subset(slice(n * MOST_ROWS)))
            names = [" + ".join(path) for path in coupling.paths[:MOST_ROWS]]
            _mosaic(axes, tiles.reshape(-1, n, *tiles.shape[1:]), names)
            axes.set_title(f"{coupling.name} (label: {coupling.level_names[-1]})", loc="left")
    return plot


def mistakes(result: RunScore, flows: Sequence[tuple[object, object, object]]) -> Plot:
    """Test images of each (coarse class, true label, predicted label) of a two-level coupling."""
    monitor, across = monitor_set(result.spec), 10
    tiles = np.full((len(flows), across, *rgb_tiles(monitor.subset([0])).shape[1:]), 235, np.uint8)
    names = []
    for row, (cue, true, predicted) in enumerate(flows):
        here = (monitor.cues == [result.index(0, cue), result.index(1, true)]).all(1)
        found = np.flatnonzero(here & (result.monitor_predictions == result.index(1, predicted)))[:across]
        tiles[row, : len(found)] = rgb_tiles(monitor.subset(found))
        names.append(f"{cue} {true} → {predicted}: {result.share([cue, true], predicted):.0f}%")
    with drawing(
        0.2 + 0.6 * len(flows), "Test images by their prediction: " + "; ".join(names), caption([result])
    ) as plot:
        _mosaic(plot.figure.subplots(), tiles, names)
    return plot


def _named(score: Score) -> str:
    return f"{score.coupling.name}, {score.title}. {caption([score])} " if isinstance(score, RunScore) else ""


def confusion(score: Score) -> Plot:
    """One matrix for each combination of coarse classes, in percent of each row, with the coupled labels outlined."""
    coupling, parts = score.coupling, panels(score.coupling)[:MOST_PANELS]
    n, columns = len(coupling.labels), min(2, len(parts))
    rows, slant = -(-len(parts) // columns), 45 if max(map(len, coupling.labels)) > 3 else 0
    note = _named(score) + "Percent of each row; the outline marks the labels coupled with the cue in training."
    note += f" The first {MOST_PANELS} matrices are shown." * (coupling.n_cells > n * MOST_PANELS)
    ticks = range(0, n, -(-n // MOST_NAMES))
    with drawing(3.5 * rows, f"Confusion matrices of {coupling.name}: {score.headline}", note, WIDTH) as plot:
        grid = list(plot.figure.subplots(rows, columns, squeeze=False).flat)
        for axes, panel, shares in zip(grid, parts, 100 * matrices(score.shares), strict=False):
            axes.imshow(shares, cmap=BLUES, vmin=0, vmax=100)
            for (true, predicted), share in np.ndenumerate(shares) if n <= 16 else ():
                if share >= 0.5:
                    style = {"color": "white" if share > 62 else "black", "size": 10 if n < 7 else 7.5}
                    axes.text(predicted, true, f"{share:.0f}", ha="center", va="center", in_layout=False, **style)
            if panel.coupled:
                box = Rectangle((panel.coupled[0] - 0.5, -0.5), len(panel.coupled), n, fill=False, clip_on=False)
                axes.add_patch(box).set(edgecolor=ORANGE, linewidth=2.2, linestyle="-" if panel.seen else "--")
            axes.set_xticks(ticks, coupling.labels[:: ticks.step], rotation=slant, ha="right" if slant else "center")
            axes.set_yticks(ticks, coupling.labels[:: ticks.step])
            axes.set(title=panel.title, xlabel="predicted", ylabel="true")
            axes.tick_params(length=0, labelsize=8.5)
            axes.spines[:].set_visible(False)
        for axes in grid[len(parts) :]:
            axes.remove()
    return plot


def _height(node: Node) -> float:
    return sum(map(_height, node.children)) or 0.8 + 0.55 * max(len(node.shares), min(4, len(node.labels)))


def _draw_node(axes: Axes, node: Node, depth: int, top: float, title: str) -> None:
    y, offset = top + _height(node) / 2, top
    box = {
        "boxstyle": "round,pad=0.4",
        "fc": "#fdf0e6" if node.children else "#e8eefc",
        "ec": ORANGE if node.children else BLUE,
    }
    axes.text(depth, y, title, ha="center", va="center", bbox=box, zorder=3, size=9)
    for child in node.children:
        to = offset + _height(child) / 2
        axes.plot([depth, depth + 0.27, depth + 0.27, depth + 1], [y, y, to, to], color=GREY, linewidth=1)
        edge = "\n".join(f"{name}: {share:.1f}%" for name, share in child.shares.items())
        axes.text(depth + 0.31, to, edge, va="center", size=8.5, bbox={"fc": "white", "ec": "none", "pad": 1.5})
        labels = child.labels if len(child.labels) <= 4 else (*child.labels[:3], f"and {len(child.labels) - 3} more")
        _draw_node(axes, child, depth + 1, offset, "\n".join(labels))
        offset += _height(child)


def tree(score: Score) -> Plot:
    """The decision tree that the counts imply, for any depth."""
    inferred = score.tree()
    depth, height = len(inferred.splits), max(2.5, _height(inferred.root))
    note = _named(score)
    note += "Boxes hold predicted labels. A percentage is the share of that class which goes on into the next box."
    with drawing(0.7 + 0.34 * height, repr(inferred), note, max(WIDTH, 3.0 * depth)) as plot:
        axes = plot.figure.subplots()
        _draw_node(axes, inferred.root, 0, 0, "any\nlabel" if depth else repr(inferred))
        for k, split in enumerate(inferred.splits):
            tie = ", a near tie" * split.near_tie
            axes.text(k + 0.31, -0.3, f"{split.level} (score {split.scores[split.level]:.2f}{tie})", weight="bold")
        axes.set(xlim=(-0.15, depth + 0.2), ylim=(height, -1))
        axes.set_axis_off()
    return plot
