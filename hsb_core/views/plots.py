"""Plots of examples, confusion matrices and inferred trees."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from hsb_core.data.imageset import ImageSet
from hsb_core.metrics.scores import Score
from hsb_core.metrics.tree import DecisionTree, Node, Split
from hsb_core.runs.images import RunScore
from hsb_core.views.captions import caption
from hsb_core.views.confusion_plot import confusion, named
from hsb_core.views.style import BLUE, GREY, NARROW, ORANGE, WIDTH, Plot, drawing
from hsb_core.views.thumbnails import first_of_each_label, monitor_set, rgb_tiles

__all__ = ["confusion", "examples", "mistakes", "tree"]

MOST_ROWS = 40  # of examples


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
    plot = _examples(sets, min(2, len(sets)), WIDTH)
    plot.narrow = partial(_examples, sets, 1, NARROW)
    plot.numbers = pd.DataFrame({"coupling": shown.coupling.name} | row for shown in sets for row in shown.usage())
    return plot


def _examples(sets: Sequence[ImageSet], columns: int, width: float) -> Plot:
    couplings = [examples.coupling for examples in sets]
    rows, across = -(-len(sets) // columns), 12 if width / columns > NARROW else 4
    leaves = max(len(coupling.labels) for coupling in couplings)
    note = "Images that touch make one example." + f" The first {MOST_ROWS} labels are shown." * (leaves > MOST_ROWS)
    description = "Examples. " + ". ".join(coupling.describe() for coupling in couplings)
    longest = max(len(" + ".join(path)) for coupling in couplings for path in coupling.paths)
    plus = " + "
    if 0.08 * longest > width / 2.2 and width <= NARROW:  # the names would leave a phone no room for the images
        plus, longest = "\n+ ", 2 + max(len(name) for c in couplings for path in c.paths for name in path)
    tile = max(0.25, (width / columns - 0.08 * longest) / across * 0.95)  # inches, in the room that the names leave
    with drawing(rows * (0.4 + min(leaves, MOST_ROWS) * tile), description, note, width) as plot:
        for axes, shown in zip(plot.figure.subplots(rows, columns, squeeze=False).flat, sets, strict=False):
            coupling, n = shown.coupling, max(1, across // sum(map(bool, shown.pools)))
            tiles = rgb_tiles(first_of_each_label(shown, n).subset(slice(n * MOST_ROWS)))
            names = [plus.join(path) for path in coupling.paths[:MOST_ROWS]]
            _mosaic(axes, tiles.reshape(-1, n, *tiles.shape[1:]), names)
            title = f"{coupling.name} (label: {coupling.level_names[-1]})"
            axes.set_title(title, loc="left" if width > NARROW else "right")
    return plot


def mistakes(result: RunScore, flows: Sequence[tuple[object, object, object]]) -> Plot:
    """Test images of each (coarse class, true label, predicted label) of a two-level coupling."""
    plot = _mistakes(result, flows, 10, WIDTH)
    plot.narrow = partial(_mistakes, result, flows, 4, NARROW)
    rows = [(cue, true, predicted, result.share([cue, true], predicted)) for cue, true, predicted in flows]
    plot.numbers = pd.DataFrame(rows, columns=["cue", "true", "predicted", "percent"])
    return plot


def _mistakes(result: RunScore, flows: Sequence[tuple[object, object, object]], across: int, width: float) -> Plot:
    monitor = monitor_set(result.spec)
    tiles = np.full((len(flows), across, *rgb_tiles(monitor.subset([0])).shape[1:]), 235, np.uint8)
    names = []
    for row, (cue, true, predicted) in enumerate(flows):
        here = (monitor.cues == [result.index(0, cue), result.index(1, true)]).all(1)
        found = np.flatnonzero(here & (result.monitor_predictions == result.index(1, predicted)))[:across]
        tiles[row, : len(found)] = rgb_tiles(monitor.subset(found))
        names.append(f"{cue} {true} → {predicted}: {result.share([cue, true], predicted):.0f}%")
    description = "Test images by their prediction: " + "; ".join(names)
    with drawing(0.2 + 0.6 * len(flows), description, caption([result]), width) as plot:
        _mosaic(plot.figure.subplots(), tiles, names)
    return plot


def _height(node: Node) -> float:
    return sum(map(_height, node.children)) or 0.8 + 0.55 * max(len(node.shares), min(4, len(node.labels)))


def _box(node: Node) -> dict[str, str]:
    face, edge = ("#fdf0e6", ORANGE) if node.children else ("#e8eefc", BLUE)
    return {"boxstyle": "round,pad=0.4", "fc": face, "ec": edge}


def _labels(node: Node) -> Sequence[str]:
    return node.labels if len(node.labels) <= 4 else (*node.labels[:3], f"and {len(node.labels) - 3} more")


def _shares(node: Node) -> list[str]:
    return [f"{name}: {share:.1f}%" for name, share in node.shares.items()]


def _heading(split: Split) -> str:
    return f"{split.level} (score {split.scores[split.level]:.2f}{', a near tie' * split.near_tie})"


def _branches(node: Node, depth: int = 0) -> Iterator[tuple[int, Node, Node]]:
    """Each (depth, parent, child) under a node, in the order of an outline."""
    for child in node.children:
        yield depth, node, child
        yield from _branches(child, depth + 1)


def _draw_node(axes: Axes, node: Node, depth: int, top: float, title: str) -> None:
    y, offset = top + _height(node) / 2, top
    axes.text(depth, y, title, ha="center", va="center", bbox=_box(node), zorder=3, size=9)
    for child in node.children:
        to = offset + _height(child) / 2
        axes.plot([depth, depth + 0.27, depth + 0.27, depth + 1], [y, y, to, to], color=GREY, linewidth=1)
        edge = "\n".join(_shares(child))
        axes.text(depth + 0.31, to, edge, va="center", size=8.5, bbox={"fc": "white", "ec": "none", "pad": 1.5})
        _draw_node(axes, child, depth + 1, offset, "\n".join(_labels(child)))
        offset += _height(child)


def _outline(inferred: DecisionTree, note: str) -> Plot:
    """The tree for a phone: each box lies below its parent, and a little to the right. The unit is the inch."""
    with drawing(1, repr(inferred), width=NARROW) as plot:
        axes = plot.figure.subplots()
        title = "\nthen ".join(map(_heading, inferred.splits)) or repr(inferred)
        axes.text(0, 0, title, weight="bold", va="top")
        y = 0.17 * len(inferred.splits) + 0.25
        axes.text(0.05, y, "any label", va="center", bbox=_box(inferred.root), size=9)
        heights = {id(inferred.root): y}
        for depth, parent, child in _branches(inferred.root):
            x, y = 0.15 + 0.3 * depth, y + 0.35 + 0.16 * len(child.shares)
            heights[id(child)] = y
            axes.plot([x, x, x + 0.2], [heights[id(parent)], y, y], color=GREY, linewidth=1)
            axes.text(x + 0.17, y - 0.15, "\n".join(f"{child.level} {s}" for s in _shares(child)), va="bottom", size=9)
            axes.text(x + 0.2, y, ", ".join(_labels(child)), va="center", bbox=_box(child), size=9)
        axes.set(xlim=(0, NARROW), ylim=(y + 0.2, 0))
        axes.set_axis_off()
        plot.lay_out(NARROW, y + 0.35, note)
    return plot


def tree(score: Score) -> Plot:
    """The decision tree that the counts imply, for any depth."""
    inferred = score.tree()
    depth, height = len(inferred.splits), max(2.5, _height(inferred.root))
    note = named(score)
    note += "Boxes hold predicted labels. A percentage is the share of that class which goes on into the next box."
    with drawing(0.7 + 0.34 * height, repr(inferred), note, max(WIDTH, 3.0 * depth)) as plot:
        axes = plot.figure.subplots()
        _draw_node(axes, inferred.root, 0, 0, "any\nlabel" if depth else repr(inferred))
        for k, split in enumerate(inferred.splits):
            axes.text(k + 0.31, -0.3, _heading(split), weight="bold")
        axes.set(xlim=(-0.15, depth + 0.2), ylim=(height, -1))
        axes.set_axis_off()
    rows = [
        (step + 1, " or ".join(parent.labels), child.level, name, " or ".join(child.labels), share)
        for step, parent, child in _branches(inferred.root)
        for name, share in child.shares.items()
    ]
    plot.numbers = pd.DataFrame(rows, columns=["step", "from labels", "level", "class", "to labels", "percent"])
    plot.narrow = partial(_outline, inferred, note)
    return plot
