"""The figures of the image experiments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Rectangle

from hsb_core.data.builtin import LEVELS
from hsb_core.data.coupling import Coupling
from hsb_core.data.levels import Source
from hsb_core.experiments.catalog import COUPLINGS
from hsb_core.experiments.result import Outcome
from hsb_core.experiments.specs import Spec
from hsb_core.metrics.scores import Score
from hsb_core.metrics.tree import Node
from hsb_core.spec import Recipe
from hsb_core.views.captions import caption, describe_tree
from hsb_core.views.figure import BLUE, GREY, ORANGE, WIDTH, Plot, drawing
from hsb_core.views.panels import matrices, panels
from hsb_core.views.pictures import rgb_tiles, sample_builder, training_examples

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


def _sources(coupling: Coupling) -> int:
    return sum(isinstance(level, Source) for level in coupling.levels)


def patches() -> Plot:
    coupling = COUPLINGS["mnist-patch"]
    tiles = rgb_tiles(training_examples(coupling, Recipe.checked(), 0, 1))
    with drawing(1.9, "The four patches: one white quadrant on black", "") as plot:
        for axes, tile, name in zip(plot.figure.subplots(1, 4), tiles[:, 1], LEVELS["patch"].classes, strict=True):
            _mosaic(axes, tile[None, None, None], [""])
            axes.set_title(name)
    return plot


def examples(*specs: Spec) -> Plot:
    """Training examples of one or several couplings: a row for each label."""
    columns, leaves = min(2, len(specs)), max(len(spec.coupling.labels) for spec in specs)
    rows, across = -(-len(specs) // columns), 4 if columns == 2 else 12
    note = f"Seed {specs[0].seed}. Images that touch make one example."
    description = "Training examples. " + ". ".join(describe_tree(spec.coupling) for spec in specs)
    longest = max(len(" + ".join(path)) for spec in specs for path in spec.coupling.paths)
    tile = max(0.25, (WIDTH / columns - 0.08 * longest) / across * 0.95)  # inches, in the room that the names leave
    with drawing(rows * (0.4 + leaves * tile), description, note) as plot:
        for axes, spec in zip(plot.figure.subplots(rows, columns, squeeze=False).flat, specs, strict=False):
            coupling, n = spec.coupling, max(1, across // _sources(spec.coupling))
            tiles = rgb_tiles(training_examples(coupling, spec.recipe, spec.seed, n))
            _mosaic(axes, tiles.reshape(-1, n, *tiles.shape[1:]), [" + ".join(path) for path in coupling.paths])
            axes.set_title(f"{coupling.name} (label: {coupling.level_names[-1]})", loc="left")
    return plot


def mistakes(outcome: Outcome, flows: Sequence[tuple[object, object, object]]) -> Plot:
    """Test images of each (coarse class, true label, predicted label) of a two-level coupling."""
    spec, coupling, across = outcome.spec, outcome.coupling, 10
    monitor = sample_builder(coupling, spec.recipe, spec.seed).monitor()
    tiles = np.full((len(flows), across, *rgb_tiles(monitor.subset([0])).shape[1:]), 235, np.uint8)
    names = []
    for row, (cue, true, predicted) in enumerate(flows):
        here = (monitor.cues == [outcome.index(0, cue), outcome.index(1, true)]).all(1)
        found = np.flatnonzero(here & (outcome.monitor_predictions == outcome.index(1, predicted)))[:across]
        tiles[row, : len(found)] = rgb_tiles(monitor.subset(found))
        names.append(f"{cue} {true} → {predicted}: {outcome.share([cue, true], predicted):.0f}%")
    with drawing(
        0.2 + 0.6 * len(flows), "Test images by their prediction: " + "; ".join(names), caption([outcome])
    ) as plot:
        _mosaic(plot.figure.subplots(), tiles, names)
    return plot


def _named(score: Score) -> str:
    return f"{score.coupling.name}, {score.title}. {caption([score])} " if isinstance(score, Outcome) else ""


def confusion(score: Score) -> Plot:
    """One matrix for each combination of coarse classes, in percent of each row, with the coupled labels outlined."""
    coupling, parts = score.coupling, panels(score.coupling)
    n, columns = len(coupling.labels), min(2, len(parts))
    rows, slant = -(-len(parts) // columns), 45 if max(map(len, coupling.labels)) > 3 else 0
    note = _named(score) + "Percent of each row; the outline marks the labels coupled with the cue in training."
    with drawing(3.5 * rows, f"Confusion matrices of {coupling.name}: {score.headline}", note, WIDTH) as plot:
        grid = list(plot.figure.subplots(rows, columns, squeeze=False).flat)
        for axes, panel, shares in zip(grid, parts, 100 * matrices(score.shares), strict=False):
            axes.imshow(shares, cmap=BLUES, vmin=0, vmax=100)
            for (true, predicted), share in np.ndenumerate(shares):
                if share >= 0.5 and n <= 16:
                    style = {"color": "white" if share > 62 else "black", "size": 10 if n < 7 else 7.5}
                    axes.text(predicted, true, f"{share:.0f}", ha="center", va="center", in_layout=False, **style)
            if panel.coupled:
                box = Rectangle((panel.coupled[0] - 0.5, -0.5), len(panel.coupled), n, fill=False, clip_on=False)
                axes.add_patch(box).set(edgecolor=ORANGE, linewidth=2.2, linestyle="-" if panel.seen else "--")
            axes.set_xticks(range(n), coupling.labels, rotation=slant, ha="right" if slant else "center")
            axes.set_yticks(range(n), coupling.labels)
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


Bars = Mapping[str, tuple[Sequence[float], float | None]]  # name -> (our values by seed, the paper's value)


def bars(groups: Mapping[str, Bars], runs: Sequence[Any]) -> Plot:
    """Our means as bars and runs as dots, beside the paper's values; one panel for each of `groups`."""
    names = list(next(iter(groups.values())))
    with drawing(1.0 + 0.45 * len(names), f"{' and '.join(groups)} of {', '.join(names)}", caption(runs)) as plot:
        for axes, (title, rows) in zip(plot.figure.subplots(1, len(groups), sharey=True), groups.items(), strict=True):
            for y, (ours, printed) in enumerate(rows.values()):
                pairs = [(y - 0.19, float(np.mean(ours)), BLUE, "ours")]
                pairs += [] if printed is None else [(y + 0.19, printed, "#b8bec6", "the paper")]
                for at, value, colour, label in pairs:
                    axes.barh(at, value, 0.36, color=colour, label=label if y == 0 else None)
                    end = max(value, 0, *ours) if label == "ours" else max(value, 0)
                    axes.text(end + 2, at, f"{value:z.1f}", va="center", size=8.5)
                if len(ours) > 1:
                    axes.plot(ours, [y - 0.19] * len(ours), "o", color="black", mfc="white", markersize=3)
            axes.set_yticks(range(len(names)), names)
            axes.set_xticks(range(0, 101, 25))
            axes.set(title=f"{title} (%)", xlim=(min(0, axes.get_xlim()[0]), 116), ylim=(len(names) - 0.45, -0.55))
        plot.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return plot
