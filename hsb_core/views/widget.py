"""The base of the widgets: plain HTML that needs no kernel, around a picture that shows where scripts cannot run."""

import base64
import html
import io
import json
import re
import uuid
from pathlib import Path
from typing import Any, ClassVar

from PIL import Image

from hsb_core.views.style import Plot
from hsb_core.views.tables import paragraph
from hsb_core.writing import PathLike, replacing

STATIC = Path(__file__).parent / "static"
IMPORT = re.compile(r'from "(\.|hsb)/(\w+\.js)"')  # "hsb/" names STATIC, for modules that lie elsewhere
HOW_TO_START = (
    "This is a still picture. To make it live, choose Trust Notebook in JupyterLab's command palette, or run "
    "“jupyter trust” on the notebook's file. A web page needs JavaScript."
)
DOCUMENT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; --pst-color-text-base: CanvasText; --pst-color-background: Canvas; }}
body {{ max-width: 860px; margin: 16px auto; padding: 0 16px; }}
</style>
{body}
</html>
"""


def read(*paths: Path) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def _sources(module: Path) -> dict[str, str]:
    """The code of an ES module by its file's name, after that of the modules which it imports."""
    code, found = read(module), dict[str, str]()
    for folder, name in IMPORT.findall(code):
        found |= _sources((module.parent if folder == "." else STATIC) / name)
    return found | {module.name: code}


def embedded(value: Any) -> str:
    """JSON that is safe inside a script element."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def sources(module: Path) -> str:
    """The argument of `importModules`, in static/modules.js, that imports `module`."""
    return embedded(list(_sources(module).items()))


def picture(plot: Plot, png: str, note: str = "") -> str:
    """The plot's `png` as an image with the same pixels in half the bytes."""
    webp = io.BytesIO()
    Image.open(io.BytesIO(base64.b64decode(png))).save(webp, "webp", lossless=True, quality=10, method=1)
    source = f"data:image/webp;base64,{base64.b64encode(webp.getvalue()).decode()}"
    image = f'<img alt="{html.escape(plot.description)}" src="{source}">'
    return f'<div class="hsb-still">{note and paragraph(note, "hsb-note")}{image}</div>'


class Widget:
    """A subclass names its ES module, which exports `draw(el, data)`, and sets `data`. With none, it is a picture."""

    module: ClassVar[Path]
    styles: ClassVar[tuple[Path, ...]] = (STATIC / "widgets.css",)
    data: dict[str, Any]

    def plot(self) -> Plot:
        """The widget as a still figure."""
        raise NotImplementedError

    def plots(self) -> dict[str, Plot]:
        """Every view that can be saved, by name. That of `plot` has none."""
        return {"": self.plot()}

    def save_html(self, path: PathLike) -> None:
        """Write the widget as one HTML file, which needs nothing but a browser."""
        plot = self.plot()
        with replacing(path) as file:
            file.write(DOCUMENT.format(title=html.escape(plot.description), body=self._html(plot, plot.png())).encode())

    def _html(self, plot: Plot, png: str) -> str:
        if not self.data:
            return picture(plot, png)
        name, loader = f"hsb-{uuid.uuid4().hex}", read(STATIC / "modules.js", STATIC / "mount.js")
        return (
            f'<div class="hsb-static {name}" data-widget="{self.module.stem}">'
            f"<style>{read(*self.styles)}</style>{picture(plot, png, HOW_TO_START)}</div>"
            f'<script>(() => {{{loader}mount("{name}", {sources(self.module)}, {embedded(self.data)});}})();</script>'
        )

    def _bundle(self, plot: Plot) -> dict[str, str]:
        png = plot.png()
        return {"text/html": self._html(plot, png), "image/png": png, "text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return (self._bundle(self.plot()), {}) if self.data else self.plot()._repr_mimebundle_()
