"""A Matplotlib figure in the book's style, with its caption, that shows in a notebook and saves to a file."""

import base64
import io
import os
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import matplotlib
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PINK, GREY = "#1d4ed8", "#d9600a", "#009e73", "#cc79a7", "#59616b"
COLOURS = (BLUE, ORANGE, GREEN, PINK, GREY, "#56b4e9")  # distinct with any kind of colour blindness
WIDTH, DPI = 7.6, 150  # inches: the book's column
STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "grid.color": "#e6e8eb",
    "legend.frameon": False,
    "text.parse_math": False,  # class names are text
    "pdf.fonttype": 42,
}


class Plot:
    def __init__(self, figure: Figure, description: str) -> None:
        self.figure, self.description = figure, description

    def __repr__(self) -> str:
        return f"<Plot: {self.description}>"

    def save(self, target: str | os.PathLike[str] | IO[bytes], format: str | None = None, dpi: int = 200) -> None:
        """Write the figure; the file's extension, such as .pdf or .png, chooses the format."""
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.figure.savefig(target, format=format, dpi=dpi, facecolor="white")

    def png(self) -> str:
        buffer = io.BytesIO()
        self.save(buffer, format="png", dpi=DPI)
        return base64.b64encode(buffer.getvalue()).decode()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        shown = {"width": round(100 * self.figure.get_figwidth()), "alt": self.description}
        return {"image/png": self.png(), "text/plain": repr(self)}, {"image/png": shown}


@contextmanager
def drawing(height: float, description: str, caption: str, width: float = WIDTH) -> Iterator[Plot]:
    """A plot to draw on, with `caption` printed at its foot."""
    lines = textwrap.wrap(caption, int(15.5 * width))
    foot = 0.15 * len(lines) + 0.1 * bool(lines)
    with matplotlib.rc_context(STYLE):
        figure = Figure((width, height + foot))
        above = (0, foot / (height + foot), 1, height / (height + foot))
        figure.set_layout_engine("compressed", rect=above, h_pad=0.07, w_pad=0.07)
        figure.text(0.008, 0.05 / (height + foot), "\n".join(lines), size=8, color=GREY, va="bottom")
        yield Plot(figure, description)
