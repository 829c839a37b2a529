"""The frozen description of a run, and the name that its result is stored under."""

import re
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from hsb_core.data.builtin import LEVELS
from hsb_core.data.coupling import Coupling, nest
from hsb_core.data.imageset import image_shape
from hsb_core.data.levels import Source, Transform
from hsb_core.errors import HSBError, unknown
from hsb_core.experiments.catalog import CouplingLike, get_coupling
from hsb_core.experiments.store import key
from hsb_core.spec import PROFILES, WIDTHS, Recipe, Seed, choose, coerce, stream

Model = str | Callable[[int, int], Any]


def check_device(device: object) -> str:
    name = str(device).strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise unknown("device", device, ["auto", "cpu", "cuda", "cuda:1", "mps"])
    return name


def describe_overrides(overrides: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}" for name, value in overrides.items()
    )


def marked(text: str, overrides: Mapping[str, Any]) -> str:
    """`text`, which names a profile, followed by any overrides."""
    return f"{text} with {describe_overrides(overrides)}" if overrides else text


def is_full_protocol(profile: str, overrides: Mapping[str, Any] | None) -> bool:
    return profile == "paper" and not overrides


@dataclass(frozen=True, eq=False)
class BaseSpec:
    kind: ClassVar[str]
    revision: ClassVar[int]  # goes up only when a fix changes what a run means

    profile: str
    seed: int
    overrides: dict[str, Any]  # the settings that differ from the profile's

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the result, but for the seed."""
        raise NotImplementedError

    @property
    def subject(self) -> str:
        raise NotImplementedError

    @cached_property
    def family(self) -> str:
        return f"{self.kind}-{self.profile}-{key(self.identity | {'revision': self.revision})}"

    @property
    def name(self) -> str:
        return f"{self.family}-seed{self.seed}"

    @property
    def protocol(self) -> str:
        return marked(f"{self.profile} profile", self.overrides)

    def __str__(self) -> str:
        return f"{self.subject}, {self.protocol}, seed {self.seed}"


@dataclass(frozen=True, eq=False)
class Spec(BaseSpec):
    """An image run."""

    kind = "images"
    revision = 1

    coupling: Coupling  # with own data read and fingerprinted
    model: Model
    recipe: Recipe
    own_code: str | None = None  # stands for a user's factory and transform functions

    @classmethod
    def make(
        cls,
        coupling: CouplingLike,
        model: Model = "resnet18",
        profile: str = "quick",
        seed: int = 0,
        overrides: Mapping[str, Any] | None = None,
        cache_key: str | None = None,
    ) -> "Spec":
        """Check everything that can be checked without the data, and resolve the profile."""
        tree, profile = get_coupling(coupling), choose("profile", profile, PROFILES)
        seed, defaults = coerce(seed, Seed, "The seed"), tree.defaults(profile)
        if hasattr(model, "state_dict"):
            raise HSBError("The model must be a factory, not a module: pass lambda in_channels, n_classes: ...")
        if not callable(model):
            model = choose("model", model, WIDTHS)
            defaults["width"] = WIDTHS[model][profile]
        recipe = Recipe.checked(defaults, tree.settings, overrides)
        if callable(model) != (recipe.width is None):
            raise HSBError("Setting 'width' must be a number for a built-in model, and left out for a factory.")
        tree, own_code = tree.read(recipe.image_size), None
        if callable(model) or any(level.own and isinstance(level, Transform) for level in tree.levels):
            own_code = f"once-{uuid.uuid4().hex}" if cache_key is None else str(cache_key)
        if callable(model):
            from hsb_core.training import models

            network = models.build(model, image_shape(tree, recipe), len(tree.labels), recipe, stream(0))
            own_code = f"{own_code}-{models.fingerprint(model, network)}"
        return cls(profile, seed, recipe.changed_from(defaults), tree, model, recipe, own_code)

    def setting(self, name: str) -> Any:
        return getattr(self.recipe, name)

    @property
    def model_name(self) -> str:
        return self.model if isinstance(self.model, str) else getattr(self.model, "__name__", "own model")

    @property
    def subject(self) -> str:
        return f"{self.coupling.name}, {self.model_name}"

    @property
    def identity(self) -> dict[str, Any]:
        identity = {
            "levels": [level.fingerprint for level in self.coupling.levels],
            "paths": self.coupling.paths,
            "model": self.model_name,
            "recipe": self.recipe.changed_from({}),
        }
        return identity | ({"own_code": self.own_code} if self.own_code else {})

    def to_meta(self) -> dict[str, Any]:
        names = {"name": self.coupling.name, "level_names": [level.name for level in self.coupling.levels]}
        return self.identity | names | {"profile": self.profile, "seed": self.seed, "overrides": self.overrides}

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> "Spec":
        """The spec of a stored file. A user's own levels come back as names only."""
        paths = meta["paths"]
        levels = [
            LEVELS.get(fingerprint) or Source(name, list(dict.fromkeys(path[k] for path in paths)), fingerprint)
            for k, (name, fingerprint) in enumerate(zip(meta["level_names"], meta["levels"], strict=True))
        ]
        coupling = Coupling(levels, nest(paths), name=meta["name"])
        recipe = Recipe.checked(meta["recipe"])
        return cls(
            meta["profile"], meta["seed"], meta["overrides"], coupling, meta["model"], recipe, meta.get("own_code")
        )
