"""A Matplotlib figure in the book's style, with its caption, that shows in a notebook and saves to a file."""

import base64
import io
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from hsb_core.writing import PathLike, replacing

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
    def __init__(self, figure: Figure, description: str) -> None:
        self.figure, self.description = figure, description

    def __repr__(self) -> str:
        return f"<Plot: {self.description}>"

    def _render(self, file: IO[bytes], format: str, dpi: int) -> None:
        _add_missing_fonts(self.figure)
        with matplotlib.rc_context(STYLE):
            self.figure.savefig(file, format=format, dpi=dpi, facecolor="white")

    def save(self, path: PathLike, dpi: int = 200) -> None:
        """Write the figure; the file's extension, such as .pdf or .png, chooses the format."""
        with replacing(path) as file:
            self._render(file, Path(path).suffix[1:] or "png", dpi)

    def png(self) -> str:
        buffer = io.BytesIO()
        self._render(buffer, "png", DPI)
        return base64.b64encode(buffer.getvalue()).decode()

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        shown = {"width": round(100 * self.figure.get_figwidth()), "alt": self.description}
        return {"image/png": self.png(), "text/plain": repr(self)}, {"image/png": shown}


@contextmanager
def drawing(height: float, description: str, caption: str = "", width: float = WIDTH) -> Iterator[Plot]:
    """A plot to draw on, with `caption` printed at its foot."""
    lines = textwrap.wrap(caption, int(15.5 * width))
    foot = 0.15 * len(lines) + 0.1 * bool(lines)
    with matplotlib.rc_context(STYLE):
        figure = Figure((width, height + foot))
        above = (0, foot / (height + foot), 1, height / (height + foot))
        figure.set_layout_engine("compressed", rect=above, h_pad=0.07, w_pad=0.07)
        figure.text(0.008, 0.05 / (height + foot), "\n".join(lines), size=8, color=GREY, va="bottom")
        yield Plot(figure, description)
