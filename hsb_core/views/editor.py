"""The coupling editor: toggle a map, see what it means, and train on it."""

import itertools
import threading
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import traitlets

from hsb_core.data import catalog
from hsb_core.data.builder import Builder
from hsb_core.data.builtin import LEVELS
from hsb_core.data.coupling import Coupling
from hsb_core.data.coupling_files import to_yaml
from hsb_core.data.imageset import ImageSet
from hsb_core.data.levels import Level
from hsb_core.environment import QUIET
from hsb_core.errors import HSBError, cause
from hsb_core.metrics.scores import hierarchical
from hsb_core.runs.image_training import Model
from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.runs.run import obtain, stored
from hsb_core.runs.store import open_store
from hsb_core.settings import WIDTHS, check_device
from hsb_core.views import plots
from hsb_core.views.explorer import payload
from hsb_core.views.style import Plot
from hsb_core.views.thumbnails import Sheet
from hsb_core.views.widget import STATIC, Widget, module

EXAMPLES = 3  # a leaf


class _Stopped(Exception):
    pass


def _menu(coupling: Coupling) -> dict[str, Level]:
    """The built-in levels and those of `coupling`, each under a name of its own."""
    menu = dict(LEVELS)
    for level in coupling.levels:
        names = itertools.chain([level.name], (f"{level.name} {number}" for number in itertools.count(2)))
        menu[next(name for name in names if menu.get(name, level) is level)] = level
    return menu


def _draft(coupling: Coupling) -> dict[str, Any]:
    """The editor's form of a coupling: its levels and, for each neighbouring pair, the linked classes."""
    names = {level: name for name, level in _menu(coupling).items()}
    pairs = (dict.fromkeys(path[k : k + 2] for path in coupling.paths) for k in range(len(coupling.levels) - 1))
    return {"levels": [names[level] for level in coupling.levels], "links": [list(map(list, links)) for links in pairs]}


def _examples(spec: ImageSpec, per_leaf: int) -> ImageSet:
    few = {"data": "sample", "train_per_class": per_leaf, "leak": 0.0, "validation": 0.0}
    return Builder(spec.coupling, spec.recipe.model_copy(update=few), spec.seed).train()


def _preview(spec: ImageSpec) -> dict[str, Any]:
    coupling, sheet = spec.coupling, Sheet()
    tiles = sheet.add(_examples(spec, EXAMPLES))
    rows = [[" + ".join(path), tiles[EXAMPLES * leaf :][:EXAMPLES]] for leaf, path in enumerate(coupling.paths)]
    ideal = payload([hierarchical(coupling)]) | {"ideal": True}
    return {"examples": rows, "sheet": sheet.export(), "ideal": ideal, "yaml": to_yaml(coupling)}


class CouplingEditor(Widget):
    """Edit a coupling by toggling its map, and train on it. `coupling` and `result` hold the current ones."""

    _esm = module("drawEditor", STATIC / "explorer.js", STATIC / "editor.js")
    options = traitlets.Dict().tag(sync=True)
    draft = traitlets.Dict().tag(sync=True)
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
        self._start, self._model, self._device = start, model, check_device(device)
        self._spec = partial(ImageSpec.make, profile=profile, seed=seed, overrides=overrides)
        self._levels = _menu(start)
        self._first = self._spec(start, model)
        self._stop, self._thread = threading.Event(), threading.Thread()
        self.coupling: Coupling | None = start
        self.result: ImageResult | None = None
        options = {
            "levels": [[name, level.classes] for name, level in self._levels.items()],
            "presets": [[name, _draft(catalog.COUPLINGS[name])] for name in catalog.DU_COUPLED],
            "models": list(dict.fromkeys([self._first.model_name, *WIDTHS])),
            "protocol": f"{self._first.protocol}, seed {self._first.seed}",
        }
        super().__init__(options=options, draft=_draft(start))
        self.on_msg(self._command)

    def _read(self, draft: dict[str, Any]) -> Coupling:
        levels, links = [self._levels[name] for name in draft["levels"]], draft["links"]

        def under(k: int, parent: str) -> Any:
            children = [child for above, child in links[k] if above == parent]
            return children if k + 1 == len(links) else {child: under(k + 1, child) for child in children}

        tree = {top: under(0, top) for top, _ in links[0]}
        coupling = Coupling(levels, tree, **self._start.settings)
        coupling.name = catalog.known_as(coupling) or coupling.describe()
        return coupling

    @traitlets.observe("draft")
    def _redraw(self, _: object) -> None:
        try:
            self.coupling = self._read(self.draft)
            self.preview = _preview(self._spec(self.coupling))
        except HSBError as error:
            self.coupling, self.preview = None, {"error": str(error)}

    def _command(self, _: object, message: dict[str, str], __: object) -> None:
        if message["action"] == "stop":
            self._stop.set()
        elif self.coupling is not None and not self._thread.is_alive():
            model = self._model if message["model"] == self._first.model_name else message["model"]
            self._stop.clear()
            self.status = {"running": True, "done": 0, "text": "Starting…"}
            self._thread = threading.Thread(target=self._train, args=(self.coupling, model), daemon=True)
            self._thread.start()

    def _train(self, coupling: Coupling, model: Model) -> None:
        seen: list[tuple[float, int]] = []  # the first and the last update, as (time, step)

        def progress(step: int, total: int) -> None:
            if self._stop.is_set():
                raise _Stopped
            now = time.monotonic()
            if seen and now - seen[-1][0] < 0.25:
                return
            seen[1:] = [(now, step)]
            left = f", about {(now - seen[0][0]) / (step - seen[0][1]) * (total - step):.0f} s left" if seen[1:] else ""
            self.status = {"running": True, "done": step / total, "text": f"Step {step:,} of {total:,}{left}"}

        QUIET.set(True)
        try:
            self.result = obtain(self._spec(coupling, model), open_store(), self._device, progress=progress)
            self.trained = payload([self.result])
            self.status = {"text": "Trained." if self.result.origin == "trained" else "Loaded a stored result."}
        except _Stopped:
            self.status = {"text": "Stopped. Train goes on from the last checkpoint."}
        except Exception as error:  # a thread has nowhere else to report
            self.status = {"text": cause(error), "failed": True}

    def plot(self) -> Plot:
        return plots.examples(_examples(self._first, 12))

    def static_state(self) -> dict[str, Any]:
        """With no kernel there are the paper's maps, each with its fullest stored result."""
        gallery = []
        for name in catalog.DU_COUPLED:
            results = stored(name)[:1]
            gallery.append(
                {"preview": _preview(ImageSpec.make(name)), "trained": payload(results, 150) if results else {}}
            )
        return {"options": self.options, "gallery": gallery}
