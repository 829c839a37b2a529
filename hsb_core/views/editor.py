"""The coupling editor: toggle a map, see what it means, and train on it. It is the one widget that needs a kernel."""

import itertools
import threading
import time
import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from hsb_core.data import catalog
from hsb_core.data.builtin import LEVELS
from hsb_core.data.coupling import Coupling
from hsb_core.data.levels import Level
from hsb_core.data.user_folders import from_folder
from hsb_core.environment import QUIET
from hsb_core.errors import HSBError, cause
from hsb_core.runs.image_training import Model
from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.runs.run import obtain
from hsb_core.runs.store import open_store
from hsb_core.settings import WIDTHS, check_device
from hsb_core.views import editor_preview, plots
from hsb_core.views.score_view import ScoreView
from hsb_core.views.style import Plot
from hsb_core.views.widget import STATIC, Widget, picture, read, sources

HOW_TO_START = "This is a still picture. The editor trains networks, so it needs a kernel: run this cell in JupyterLab."
# Where the kernel is gone, JupyterLab puts "model not found" below the picture, which says more.
NO_ERROR = ".jp-OutputArea-child:has(.hsb-editor-picture) + * .jp-OutputArea-output.jupyter-widgets { display: none; }"

_stops: set[threading.Event] = set()  # of the editors that are training


class _Stopped(Exception):
    pass


def _add(menu: dict[str, Level], level: Level) -> str:
    """Put a level on a menu, under a name of its own. A folder that is there already is replaced."""

    def is_free(name: str) -> bool:
        there = menu.get(name, level)
        return there is level or (editor_preview.is_folder(level) and there.reference == level.reference)

    names = itertools.chain([level.name], (f"{level.name} {number}" for number in itertools.count(2)))
    menu[name := next(filter(is_free, names))] = level
    return name


def _draft(coupling: Coupling, menu: dict[str, Level]) -> dict[str, Any]:
    """The editor's form of a coupling: its levels, which join the menu, and the linked classes of each pair of them."""
    pairs = (dict.fromkeys(path[k : k + 2] for path in coupling.paths) for k in range(len(coupling.levels) - 1))
    links = [list(map(list, linked)) for linked in pairs]
    return {"levels": [_add(menu, level) for level in coupling.levels], "links": links}


class CouplingEditor(Widget, anywidget.AnyWidget):
    """Edit a coupling by toggling its map, and train on it. `coupling` is the map, and `result` the last run."""

    module = STATIC / "editor.js"
    _esm = f"{read(STATIC / 'modules.js')}export default (await importModules({sources(module)})).default;"
    _css = read(*Widget.styles, STATIC / "editor.css")
    options = traitlets.Dict().tag(sync=True)
    draft = traitlets.Dict().tag(sync=True)
    network = traitlets.Unicode().tag(sync=True)
    preview = traitlets.Dict().tag(sync=True)
    status = traitlets.Dict().tag(sync=True)
    trained = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        coupling: catalog.CouplingLike = "mnist-cifar",
        model: Model = "resnet18",
        profile: str = "quick",
        seed: int = 0,
        *,
        overrides: Mapping[str, Any] | None = None,
        device: str = "auto",
    ) -> None:
        start = catalog.get_coupling(coupling)
        if len(start.levels) < 2:
            raise HSBError("The editor couples levels: start it from a coupling with at least two.")
        self._settings, self._device = start.settings, check_device(device)
        self._make = partial(ImageSpec.make, profile=profile, seed=seed, overrides=overrides)
        self._first = self._make(start, model)
        self._spec: ImageSpec | None = None
        self._levels = dict(LEVELS)
        self._stop, self._thread = threading.Event(), threading.Thread()
        self.coupling: Coupling | None = start
        self.result: ImageResult | None = None
        draft = _draft(start, self._levels)
        options = {
            "levels": self._menu(),
            "presets": [[name, _draft(catalog.COUPLINGS[name], self._levels)] for name in catalog.DU_COUPLED],
            "models": list(dict.fromkeys([self._first.model_name, *WIDTHS])),
            "protocol": f"{self._first.protocol}, seed {self._first.seed}",
            "picture": f"hsb-{uuid.uuid4().hex}",
        }
        super().__init__(options=options, draft=draft, network=self._first.model_name)
        self._redraw()
        self.observe(self._redraw, ["draft", "network"])
        self.on_msg(self._command)
        for stop in tuple(_stops):  # a cell that runs again removes its editor, and with it the Stop button
            stop.set()

    def _menu(self) -> list[list[Any]]:
        return [[name, level.classes] for name, level in self._levels.items()]

    def _read(self, draft: dict[str, Any]) -> Coupling:
        levels, links = [self._levels[name] for name in draft["levels"]], draft["links"]
        for folder in filter(editor_preview.is_folder, levels):
            from_folder(folder.reference)  # which says so if the folder has moved
        if not all(links):
            raise HSBError("Click cells of the map to say which classes go together.")

        def under(k: int, parent: str) -> Any:
            children = [child for above, child in links[k] if above == parent]
            return children if k + 1 == len(links) else {child: under(k + 1, child) for child in children}

        coupling = Coupling(levels, {top: under(0, top) for top, _ in links[0]}, **self._settings)
        coupling.name = catalog.known_as(coupling) or coupling.describe()
        return coupling

    def _redraw(self, _: object = None) -> None:
        """Answer a change. The answer repeats the question, so that the page can tell if it is to the latest."""
        asked = {"draft": self.draft, "network": self.network}
        try:
            self.coupling = self._read(self.draft)
            model = self._first.model if self.network == self._first.model_name else self.network
            self._spec = self._make(self.coupling, model)
            self.preview = asked | editor_preview.preview(self._spec)
        except Exception as error:  # a user's transform may raise anything, and JupyterLab would only log it
            self.coupling, self._spec, self.preview = None, None, asked | {"error": cause(error)}

    def _command(self, _: object, message: dict[str, str], __: object) -> None:
        if message["action"] == "stop":
            self._stop.set()
        elif message["action"] == "folder":
            self._use_folder(message["path"])
        elif not self._thread.is_alive():
            self._start()

    def _use_folder(self, path: str) -> None:
        """Make a folder the last level."""
        try:
            if not (path := path.strip().strip("\"'")):  # file managers copy a path with quotes
                raise HSBError("Type the path of a folder.")
            name = _add(self._levels, from_folder(path))
        except HSBError as error:
            self.send({"problem": str(error)})
            return
        self.options = self.options | {"levels": self._menu()}
        self.draft = {"levels": [*self.draft["levels"][:-1], name], "links": [*self.draft["links"][:-1], []]}

    def _start(self) -> None:
        self._redraw()  # a folder may have changed since the preview
        if self._spec:
            run = {name: self.preview[name] for name in ("run", "draft", "network")}
            self._stop.clear()
            _stops.add(self._stop)
            self.status = run | {"running": True, "done": 0, "text": "Starting…"}
            self._thread = threading.Thread(target=self._train, args=(self._spec, run), daemon=True)
            self._thread.start()

    def _train(self, spec: ImageSpec, run: dict[str, Any]) -> None:
        seen: list[tuple[float, int]] = []  # the first and the last update, as (time, step)

        def progress(step: int, total: int) -> None:
            if self._stop.is_set():
                raise _Stopped
            now = time.monotonic()
            if seen and now - seen[-1][0] < 0.25:
                return
            seen[1:] = [(now, step)]
            left = f", about {(now - seen[0][0]) / (step - seen[0][1]) * (total - step):.0f} s left" if seen[1:] else ""
            self.status = run | {"running": True, "done": step / total, "text": f"Step {step:,} of {total:,}{left}"}

        QUIET.set(True)
        try:
            self.result = obtain(spec, open_store(), self._device, progress=progress)
            self.trained = run | ScoreView([self.result]).payload()
            self.status = run | {"text": "Trained." if self.result.origin == "trained" else "Loaded a stored result."}
        except _Stopped:
            self.status = run | {"text": "Stopped. Train goes on from the last checkpoint."}
        except Exception as error:  # a thread has nowhere else to report
            self.status = run | {"text": cause(error), "failed": True}
        finally:
            _stops.discard(self._stop)

    def plot(self) -> Plot:
        return plots.examples(editor_preview.examples(self._first, 12))

    def _html(self, plot: Plot, png: str) -> str:
        still = picture(plot, png, HOW_TO_START)
        return f'<div class="hsb-editor-picture {self.options["picture"]}"><style>{NO_ERROR}</style>{still}</div>'

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return anywidget.AnyWidget._repr_mimebundle_(self) or ({}, {})

    def _ipython_display_(self) -> None:
        """Two outputs: a picture, which outlives the kernel, and the widget, which hides the picture."""
        display(self._bundle(self.plot()), raw=True)
        widget, _ = self._repr_mimebundle_()
        display(widget | {"text/html": "<div></div>"}, raw=True)  # for pages and untrusted notebooks
