"""Lays a plot out again for a phone, where shrinking it would make its text too small to read."""

import copy
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from hsb_core.views.style import NARROW, STYLE, Plot

DPI = 200  # about two dots to each pixel of the page
LEGEND_LETTERS, LEGEND_ROW = 46, 0.2  # that fit across, and a row's height in inches


def _stack_panels(figure: Figure, height: float) -> float:
    """Put as many panels in a row as fit at their present size, and return the height that they then need."""
    panels: dict[Any, list[Axes]] = {}  # twin axes share a place
    for axes in figure.axes:
        if place := axes.get_subplotspec():
            panels.setdefault(place, []).append(axes)
    rows, columns = next(iter(panels)).get_geometry()[:2]
    across = max(1, int(columns * NARROW / figure.get_figwidth()))
    grid = figure.add_gridspec(-(-len(panels) // across), across)
    for number, (place, twins) in enumerate(panels.items()):
        leader = next(other[0] for at, other in panels.items() if at.rowspan == place.rowspan)
        panel = twins[0]
        if number % across == 0 and panel.get_shared_y_axes().joined(panel, leader):
            panel.tick_params(labelleft=True)
            panel.set_ylabel(leader.get_ylabel(), visible=True)
        for axes in twins:
            axes.set_subplotspec(grid[number])
    return height * grid.nrows / rows * (0.85 if grid.nrows > rows else 1)  # the margins do not repeat


def _wrap_legend(figure: Figure, legend: Legend) -> float:
    """Put a legend above the panels, in as many columns as fit, and return its height."""
    names = [text.get_text() for text in legend.texts]
    columns = max(1, LEGEND_LETTERS // (max(map(len, names)) + 6))
    figure.legends.remove(legend)  # `legend.remove` would still act on the figure that was copied
    handles, title = list(filter(None, legend.legend_handles)), legend.get_title().get_text()
    figure.legend(handles, names, loc="outside upper center", title=title, ncols=columns, columnspacing=1, fontsize=9)
    return LEGEND_ROW * -(-len(names) // columns)


def narrow(plot: Plot) -> Plot:
    """A copy of the plot that is as wide as a phone."""
    if plot.narrow:
        return plot.narrow()
    figure = copy.deepcopy(plot.figure)
    with matplotlib.rc_context(STYLE):
        height = _stack_panels(figure, figure.get_figheight() * (1 - plot.foot))
        height += sum(_wrap_legend(figure, legend) for legend in list(figure.legends))
        for axes in figure.axes:
            axes.title.set_wrap(True)
        stacked = Plot(figure, plot.description)
        stacked.lay_out(NARROW, height, plot.caption)
    return stacked


def metadata(plot: Plot) -> dict[str, str]:
    """What the build needs to show the plot on a phone. A figure that was not made by `drawing` keeps its layout."""
    grids = {axes.get_gridspec() for axes in plot.figure.axes} - {None}
    return {"hsb_narrow": narrow(plot).png(DPI)} if plot.captions() and len(grids) == 1 else {}
