"""The base of the widgets: live in JupyterLab, interactive in a static page, and a picture anywhere else."""

import html
import json
import uuid
from pathlib import Path
from typing import Any

import anywidget

from hsb_core.views.style import Plot
from hsb_core.views.tables import NO_MATHS

STATIC = Path(__file__).parent / "static"


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def module(draw: str, *scripts: Path) -> str:
    """One ES module from the shared helpers and `scripts`, which define the function `draw`."""
    return "\n".join([*map(_read, (STATIC / "dom.js", *scripts)), f"export default {{ render: {draw} }};"])


def _embedded(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


class Widget(anywidget.AnyWidget):
    _css = _read(STATIC / "widgets.css")

    def plot(self) -> Plot:
        """The widget as a still figure."""
        raise NotImplementedError

    def plots(self) -> dict[str, Plot]:
        """Every view that can be saved, by name. That of `plot` has none."""
        return {"": self.plot()}

    def static_state(self) -> dict[str, Any]:
        """What the module reads from its model when there is no kernel. If it is empty, only the picture shows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        plot, state, name = self.plot(), self.static_state(), f"hsb-{uuid.uuid4().hex}"
        if not state:
            return plot._repr_mimebundle_()
        png = plot.png()
        arguments = _embedded([name, self._esm, state])
        page = (
            f'<div id="{name}" class="hsb-static {NO_MATHS}"><style>{self._css}</style>'
            f'<img alt="{html.escape(plot.description)}" src="data:image/png;base64,{png}"></div>'
            f'<script type="module">{_read(STATIC / "mount.js")}\nmount(...{arguments});</script>'
        )
        return {**data, "text/html": page, "image/png": png}, metadata
