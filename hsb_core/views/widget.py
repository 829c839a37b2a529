"""The base of the widgets: live in JupyterLab, interactive in a static page, and a picture anywhere else."""

import html
import json
import uuid
from pathlib import Path
from typing import Any

import anywidget

from hsb_core.views.figure import Plot
from hsb_core.views.tables import NO_MATHS

STATIC = Path(__file__).parent / "static"


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def module(*scripts: str) -> str:
    """One ES module from the shared helpers and `scripts`, of which the last is the widget's own."""
    draw = f"draw{scripts[-1].capitalize()}"
    return "\n".join([*(_read(f"{name}.js") for name in ("dom", *scripts)), f"export default {{ render: {draw} }};"])


def _embedded(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


class Widget(anywidget.AnyWidget):
    _css = _read("widgets.css")

    def plot(self) -> Plot:
        """The widget as a still figure."""
        raise NotImplementedError

    def static_state(self) -> dict[str, Any]:
        """What the module reads from its model when there is no kernel."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        plot, name = self.plot(), f"hsb-{uuid.uuid4().hex}"
        png = plot.png()
        arguments = _embedded([name, self._esm, self.static_state()])
        page = (
            f'<div id="{name}" class="hsb-static {NO_MATHS}"><style>{self._css}</style>'
            f'<img alt="{html.escape(plot.description)}" src="data:image/png;base64,{png}"></div>'
            f'<script type="module">{_read("mount.js")}\nmount(...{arguments});</script>'
        )
        return {**data, "text/html": page, "image/png": png}, metadata
