"""A Matplotlib figure in the book's style, with its caption, that shows in a notebook and saves to a file."""

import base64
import io
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import matplotlib
import pandas as pd
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from hsb_core.views.tables import csv_text
from hsb_core.writing import PathLike, replacing

BLUE, ORANGE, GREEN, PINK, GREY = "#1d4ed8", "#d9600a", "#009e73", "#cc79a7", "#59616b"
COLOURS = (BLUE, ORANGE, GREEN, PINK, GREY, "#56b4e9")  # distinct with any kind of colour blindness
WIDTH, NARROW = 7.6, 3.8  # inches: the book's column, and that column on a phone
DPI = 150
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


@cache
def _family_with(character: str) -> str | None:
    """An installed font family that can draw a character, the usual one if it can."""
    real = (font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name)
    for font in sorted(real, key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, font.name)):
        if Path(font.fname).exists() and font_manager.get_font(font.fname).get_char_index(ord(character)):
            return font.name
    return None


def _add_missing_fonts(figure: Figure) -> None:
    """Class names may be in any script. Where no font has one, Matplotlib warns."""
    for text in figure.findobj(Text):
        families = filter(None, (_family_with(c) for c in text.get_text() if not c.isascii()))
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))


class Plot:
    def __init__(self, figure: Figure, description: str, numbers: pd.DataFrame | None = None) -> None:
        self.figure, self.description = figure, description
        self.numbers = numbers  # what it draws, for its CSV
        self.caption, self.foot = "", 0.0  # the foot is the share of the height that the caption takes
        self.narrow: Callable[[], Plot] | None = (
            None  # draws it anew for a phone, where stacking its panels will not do
        )

    def __repr__(self) -> str:
        return f"<Plot: {self.description}>"

    def lay_out(self, width: float, height: float, caption: str) -> None:
        """Give the panels this size in inches, and print `caption` below them."""
        lines = textwrap.wrap(caption, int(15.5 * width))
        whole = height + 0.15 * len(lines) + 0.1 * bool(lines)
        self.caption, self.foot = caption, 1 - height / whole
        self.figure.set_size_inches(width, whole)
        self.figure.set_layout_engine("compressed", rect=(0, self.foot, 1, 1 - self.foot), h_pad=0.07, w_pad=0.07)
        for earlier in self.captions():
            self.figure.texts.remove(earlier)
        self.figure.text(0.06 / width, 0.05 / whole, "\n".join(lines), size=8, color=GREY, va="bottom", gid="caption")

    def captions(self) -> list[Text]:
        return [text for text in self.figure.texts if text.get_gid() == "caption"]

    def _render(self, file: IO[bytes], format: str, dpi: int, caption: bool = True) -> None:
        _add_missing_fonts(self.figure)
        for text in self.captions():
            text.set_visible(caption)
        width, height = self.figure.get_size_inches()
        crop = None if caption else Bbox.from_extents(0, self.foot * height, width, height)
        with matplotlib.rc_context(STYLE):
            self.figure.savefig(file, format=format, dpi=dpi, facecolor="white", bbox_inches=crop)

    def save(self, path: PathLike, dpi: int = 200, caption: bool = True) -> None:
        """Write the figure, with or without its caption. The extension, such as .pdf or .png, chooses the format."""
        with replacing(path) as file:
            self._render(file, Path(path).suffix[1:] or "png", dpi, caption)

    def png(self, dpi: int = DPI) -> str:
        buffer = io.BytesIO()
        self._render(buffer, "png", dpi)
        return base64.b64encode(buffer.getvalue()).decode()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        shown = {"width": round(100 * self.figure.get_figwidth()), "alt": self.description}
        numbers = {} if self.numbers is None else {"text/csv": csv_text(self.numbers)}
        return {"image/png": self.png(), "text/plain": repr(self), **numbers}, {"image/png": shown}


@contextmanager
def drawing(
    height: float, description: str, caption: str = "", width: float = WIDTH, numbers: pd.DataFrame | None = None
) -> Iterator[Plot]:
    """A plot to draw on, with `caption` printed at its foot. `numbers` are what it draws."""
    with matplotlib.rc_context(STYLE):
        plot = Plot(Figure(), description, numbers)
        plot.lay_out(width, height, caption)
        yield plot
