"""An image run's spec and result."""

import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hsb_core.data.builder import Builder
from hsb_core.data.builtin import LEVELS
from hsb_core.data.catalog import CouplingLike, get_coupling, known_as
from hsb_core.data.coupling import Coupling
from hsb_core.data.hierarchy import nest
from hsb_core.data.imageset import image_shape, image_sides
from hsb_core.data.levels import Source, Transform, digest
from hsb_core.errors import HSBError
from hsb_core.metrics.scores import Score
from hsb_core.names import choose
from hsb_core.runs import store as files
from hsb_core.runs.image_training import Model, train_and_test
from hsb_core.runs.obtaining import obtain
from hsb_core.runs.recipes import OF_METHODS, settle
from hsb_core.runs.spec import Progress, Result, Spec
from hsb_core.runs.store import Content, Record, Store
from hsb_core.settings import PROFILES, Recipe, Seed, check_model, coerce, hub_name, stream

if TYPE_CHECKING:
    import pandas as pd

    from hsb_core.training.network import Network

USUAL_ANALYSES = {"mnist-cifar": ("dfr", "probes"), "cifar-baseline": ("probes",)}  # weights are not published


def _checked(model: Model) -> Model:
    if hasattr(model, "state_dict") and not isinstance(model, type):
        raise HSBError("The model must be a factory, not a module: pass its class, or a function that makes it.")
    return model if callable(model) else check_model(model)


def renamed(factory: Model, name: str) -> Model:
    """A factory under the name that results and tables will show."""
    if not callable(factory := _checked(factory)):
        if factory != name:
            raise HSBError(f"Only a factory can be given a name: write {{{factory!r}: {factory!r}}} for this model.")
        return factory
    named = partial(factory)
    vars(named)["__name__"] = name
    return named


def _own_code(tree: Coupling, model: Model, recipe: Recipe, cache_key: str | None) -> str | None:
    """What stands for a user's transforms, factory and remedy in a run's key: what they do to the images of seed 0."""
    transforms = any(level.own and isinstance(level, Transform) for level in tree.levels)
    trains = callable(model) or isinstance(recipe.method, type)
    if not transforms and not trains:
        return None
    parts, builder = [f"once-{uuid.uuid4().hex}" if cache_key is None else str(cache_key)], Builder(tree, recipe, 0)
    if transforms and cache_key is not None:
        parts += [
            digest(*(digest(x.images.tobytes()) for x in s.chunks(256))) for s in (builder.train(), builder.monitor())
        ]
    if trains:
        from hsb_core.training.fingerprint import fingerprint

        parts.append(fingerprint(model, builder.train()))
    return "-".join(parts)


@dataclass(frozen=True, eq=False)
class ImageSpec(Spec["ImageResult"]):
    kind = "images"
    revision = 1
    analyses = ("dfr", "probes", "additivity")

    recipe: Recipe
    coupling: Coupling  # with own data read and fingerprinted
    model: Model
    own_code: str | None = None

    @classmethod
    def make(
        cls,
        coupling: CouplingLike,
        model: Model = "resnet18",
        profile: str = "quick",
        seed: int = 0,
        overrides: Mapping[str, Any] | None = None,
        cache_key: str | None = None,
    ) -> Self:
        """Resolve the profile, and check all that can be checked without the built-in data."""
        tree, profile = get_coupling(coupling), choose("profile", profile, PROFILES)
        seed = coerce(seed, Seed, "The seed")
        model = _checked(model)
        recipe, defaults = settle(tree, model, profile, overrides)
        tree = tree.read(recipe)
        own_code = _own_code(tree, model, recipe, cache_key)
        return cls(profile, seed, recipe.changed_from(defaults), recipe, tree, model, own_code)

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> Self:
        """The spec of a stored file. A user's own levels come back as names only."""
        paths = meta["paths"]
        levels = [
            LEVELS.get(fingerprint) or Source(name, list(dict.fromkeys(path[k] for path in paths)), fingerprint)
            for k, (name, fingerprint) in enumerate(zip(meta["level_names"], meta["levels"], strict=True))
        ]
        coupling, recipe = Coupling(levels, nest(paths), name=meta["name"]), Recipe.checked(meta["recipe"])
        return cls(
            meta["profile"], meta["seed"], meta["overrides"], recipe, coupling, meta["model"], meta.get("own_code")
        )

    def to_meta(self) -> dict[str, Any]:
        return super().to_meta() | {"name": self.coupling.name, "level_names": [x.name for x in self.coupling.levels]}

    @property
    def model_name(self) -> str:
        return self.model if isinstance(self.model, str) else getattr(self.model, "__name__", "own model")

    @property
    def subject(self) -> dict[str, str]:
        return {"coupling": self.coupling.name, "model": self.model_name}

    @property
    def identity(self) -> dict[str, Any]:
        identity = {
            "levels": [level.fingerprint for level in self.coupling.levels],
            "paths": self.coupling.paths,
            "model": self.model_name,
            "recipe": self.recipe.changed_from({}),
        }
        return identity | ({"own_code": self.own_code} if self.own_code else {})

    @property
    def holds_own_code(self) -> bool:
        return bool(self.own_code)

    @property
    def usual_analyses(self) -> tuple[str, ...]:
        usual = self.model in ("resnet18", "resnet18-imagenet-stem") and not self.overrides
        return USUAL_ANALYSES.get(known_as(self.coupling) or "", ()) if usual else ()

    def setting(self, name: str) -> Any:
        return self.recipe.model_dump()[name]

    def first_run(self) -> Self:
        """The plain, short run whose mistakes JTT draws more often."""
        plain = {"method": "erm", "select": "last", **dict.fromkeys(OF_METHODS["jtt"])}
        short = {"epochs": self.recipe.first_epochs}
        overrides = {name: value for name, value in self.overrides.items() if name not in plain}
        return replace(self, recipe=self.recipe.model_copy(update=plain | short), overrides=overrides | short)

    def builder(self) -> Builder:
        return Builder(self.coupling, self.recipe, self.seed)

    def check(self, analyses: Sequence[str] = ()) -> None:
        builder = self.builder()
        from hsb_core.training import models

        shape = image_shape(self.coupling, self.recipe)
        if hub_name(self.model):
            models.build(self.model, shape, len(self.coupling.labels), self.recipe, stream(0))
        elif isinstance(self.model, str):
            models.require_room(self.model, shape, self.recipe)
        builder.sets()
        if {"dfr", "probes"} & {*analyses}:
            builder.folded_test()
        if "dfr" in analyses:
            builder.repaired()

    @classmethod
    def train(
        cls, specs: Sequence[Self], store: Store, device: str, progress: Progress | None
    ) -> Iterator[tuple[Self, Content]]:
        for spec in specs:
            first = spec.first_run().trained(store, device) if spec.recipe.method == "jtt" else None
            yield spec, train_and_test(spec, spec.builder(), spec.model, store, device, progress, first)

    def trained(self, store: Store, device: str) -> "Network":
        """This run's network. A stored run is trained again if its weights are not here."""
        stored = self.find(store)
        return obtain(self, store, device, retrain=stored is not None and not stored.weights_path.exists()).model()

    def result(self, record: Record, store: Store) -> "ImageResult":
        return ImageResult(self, record, store)


class RunScore(Score):
    """A score that knows its run, so that views can name it and show its test images."""

    def __init__(self, spec: ImageSpec, counts: np.ndarray, monitor_predictions: np.ndarray, variant: str = "") -> None:
        super().__init__(spec.coupling, counts)
        self.spec, self.monitor_predictions = spec, monitor_predictions
        self.title = f"{spec.model_name}, {variant}" if variant else spec.model_name
        #: Scores on the monitor set during training, by step.
        self.history: dict[int, Score] = {}

    def __repr__(self) -> str:
        spec = self.spec
        return f"<{self.coupling.name}, {self.title}, {spec.protocol}, seed {spec.seed}: {self.headline}>"


class ImageResult(RunScore, Result):
    """A finished image run: its counts and metrics, its training history, and what made it."""

    spec: ImageSpec

    def __init__(self, spec: ImageSpec, record: Record, store: Store) -> None:
        arrays = record.arrays
        RunScore.__init__(self, spec, arrays["counts"], arrays["monitor_predictions"])
        Result.__init__(self, record, store)
        self.loss, self.accuracy = arrays["loss"], arrays["accuracy"]  # on the training set, by epoch
        steps = zip(arrays["monitor_steps"].tolist(), arrays["monitor_counts"], strict=True)
        self.history = {step: Score(spec.coupling, counts) for step, counts in steps}
        self.validation = Score(spec.coupling, arrays["validation_counts"]) if spec.recipe.validation else None
        #: The worst cell's accuracy on the validation set after each epoch. It is NaN unless it selects the epoch.
        self.worst_group_by_epoch = worst = arrays.get("worst_group", np.full(len(self.loss), np.nan))
        #: The epoch, counted from 1, whose weights were tested and kept.
        self.epoch = len(worst) - int(np.nan_to_num(worst)[::-1].argmax())

    @property
    def weights_path(self) -> Path:
        return self.store.weights(self.record.meta["weights"])

    @property
    def usage(self) -> "pd.DataFrame":
        """For each split and class: the images available, the distinct ones used, and the examples made of them."""
        import pandas as pd

        return pd.DataFrame(self.record.meta["usage"])

    def model(self) -> "Network":
        """The trained module, on the CPU and in eval mode. It takes NCHW images: uint8, or floats from 0 to 1."""
        spec, path = self.spec, self.weights_path
        if not path.exists():
            raise HSBError(f"The weights of this result ({spec}) are not on this machine: run it with retrain=True.")
        if isinstance(spec.model, str) and spec.recipe.width is None and not hub_name(spec.model):
            raise HSBError(f"A result file does not hold the code of {spec.model!r}: call hsb.run with the factory.")
        from hsb_core.training import models

        arrays = files.read(path).arrays
        sources = len({row["level"] for row in self.record.meta["usage"]})  # a file does not say which levels transform
        shape = len(arrays["mean"]), *image_sides(sources, spec.recipe)
        network = models.build(spec.model, shape, len(spec.coupling.labels), spec.recipe, stream(0))
        network.load_weights(arrays)
        return network.eval()

    def _validation_metrics(self) -> dict[str, float]:
        found = self.validation.metrics() if self.validation else {}
        return {f"validation_{name}": value for name, value in found.items() if name != "ahca_reference"}

    def metrics(self) -> dict[str, float]:
        return super().metrics() | self._validation_metrics()

    def report(self) -> str:
        reference = f"(a perfect classifier with no shortcut has AHCA {self.ahca_reference:.1f})"
        return f"{self.headline} {reference}\n{self.tree()}"

    def _details(self) -> dict[str, Any]:
        numbers = {
            name: None if math.isnan(x) else x for name, x in self.metrics().items() if not name.startswith("gate")
        }
        tables = {"classes": self.coupling.classes, "counts": self.counts.tolist(), "usage": self.record.meta["usage"]}
        return numbers | {"gates": self.gates} | tables
