"""Slab runs: their spec, their result, and training them into the store."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hsb_core.data.slab_recipe import SlabRecipe, slab_defaults
from hsb_core.data.slabs import DATASETS, default_sides, draw
from hsb_core.environment import bar, say
from hsb_core.errors import HSBError, diverged, require_memory
from hsb_core.experiments.provenance import provenance
from hsb_core.experiments.specs import BaseSpec, check_device
from hsb_core.experiments.store import Arrays, Record, Store
from hsb_core.metrics.randomized import accuracy, randomized
from hsb_core.spec import PROFILES, Seed, choose, coerce, plain

if TYPE_CHECKING:
    from hsb_core.training.slabs import Member


def slab_dataset(subject: object) -> str | None:
    return plain(subject) if isinstance(subject, str) and plain(subject) in DATASETS else None


@dataclass(frozen=True, eq=False)
class SlabSpec(BaseSpec):
    kind = "slabs"
    revision = 1

    dataset: str
    recipe: SlabRecipe

    @classmethod
    def make(
        cls, dataset: str, profile: str = "quick", seed: int = 0, overrides: Mapping[str, Any] | None = None
    ) -> "SlabSpec":
        dataset, profile = choose("slab dataset", dataset, DATASETS), choose("profile", profile, PROFILES)
        seed, defaults = coerce(seed, Seed, "The seed"), slab_defaults(dataset, profile)
        recipe = SlabRecipe.checked(defaults, overrides)
        recipe.features()
        weights = recipe.width * (recipe.d + (recipe.depth - 1) * recipe.width)
        activations = (2 * recipe.depth * recipe.width + recipe.d + 4000) * recipe.batch_size  # and 1,000 batches' rows
        require_memory(16 * weights + 4 * activations, "This slab network", "lower width, depth or batch_size")
        # A value that is only the default spelled out is the same run.
        implied = dict(zip(("p_plus", "p_minus"), default_sides(recipe.slabs), strict=True))
        implied |= dict.fromkeys(("data_seed", "init_seed", "order_seed"), seed)
        recipe = recipe.model_copy(update={k: None for k, v in implied.items() if getattr(recipe, k) == v})
        return cls(profile, seed, recipe.changed_from(defaults), dataset, recipe)

    @property
    def subject(self) -> str:
        return self.dataset

    @property
    def identity(self) -> dict[str, Any]:
        return {"dataset": self.dataset, "recipe": self.recipe.changed_from({})}

    def setting(self, name: str) -> Any:
        """A setting's value in force, where None in the recipe stands for one."""
        value = getattr(self.recipe, name)
        if value is None and name.endswith("_seed"):
            return self.seed
        if value is None and name in ("p_plus", "p_minus"):
            return default_sides(self.recipe.slabs)[name == "p_minus"]
        return value

    def to_meta(self) -> dict[str, Any]:
        return self.identity | {"profile": self.profile, "seed": self.seed, "overrides": self.overrides}

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> "SlabSpec":
        return cls(
            meta["profile"], meta["seed"], meta["overrides"], meta["dataset"], SlabRecipe.checked(meta["recipe"])
        )


class SlabResult:
    """A finished slab run. Accuracies are in percent."""

    def __init__(self, spec: SlabSpec, record: Record) -> None:
        self.spec, self.record, self.path, self.origin = spec, record, record.path, record.origin
        self.provenance: dict[str, Any] = record.meta["provenance"]
        measured = record.meta["metrics"]
        self.train, self.validation = measured["train"], measured["validation"]
        #: On the validation set, with the complex columns shuffled as one block.
        self.s_randomized, self.sc_randomized = measured["s_randomized"], measured["sc_randomized"]
        #: The authors' variant: on the training set, with a shuffle for each column.
        self.s_randomized_train = measured["s_randomized_train"]
        self.sc_randomized_train = measured["sc_randomized_train"]
        self.steps, self.converged = measured["steps"], measured["converged"]
        #: Training accuracy at each check, by step.
        self.history = dict(zip(record.arrays["steps"].tolist(), record.arrays["accuracy"].tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<{self.spec}: {self.headline}>"

    @property
    def headline(self) -> str:
        end = "converged" if self.converged else "capped"
        return (
            f"train {self.train:.1f}, validation {self.validation:.1f}, S-randomized {self.s_randomized:.1f}, "
            f"Sc-randomized {self.sc_randomized:.1f}; {end} at {self.steps:,} steps"
        )

    def metrics(self) -> dict[str, Any]:
        return dict(self.record.meta["metrics"])

    def to_dict(self) -> dict[str, Any]:
        spec = self.spec
        run = {"dataset": spec.dataset, "profile": spec.profile, "seed": spec.seed, "overrides": spec.overrides}
        return run | self.metrics() | {"origin": self.origin, "path": str(self.path), "provenance": self.provenance}


def _measure(spec: SlabSpec, member: "Member") -> tuple[dict[str, Any], Arrays]:
    seed, steps = spec.setting("data_seed"), max(member.checks)
    validation = draw(spec.recipe, spec.recipe.n_validation, seed, "validation")
    metrics: dict[str, Any] = {"train": member.checks[steps]}
    metrics["validation"] = accuracy(member.predict, validation.x, validation.y)
    metrics["s_randomized"], metrics["sc_randomized"] = randomized(member.predict, validation, seed=seed)
    theirs = randomized(member.predict, member.data, seed=seed, per_column=True)
    metrics["s_randomized_train"], metrics["sc_randomized_train"] = theirs
    history = {"steps": np.array(list(member.checks)), "accuracy": np.array(list(member.checks.values()))}
    return metrics | {"steps": steps, "converged": member.converged}, history


def train_together(
    specs: Sequence[SlabSpec], store: Store, device: str, retrain: bool = False
) -> dict[str, Record | HSBError]:
    """Train what is missing of `specs`, which share a `stack_key`, as one stack. One may diverge without the rest."""
    from hsb_core.training import slabs
    from hsb_core.training.hardware import Hardware

    hardware, outcomes = Hardware.choose(device, specs[0].recipe.precision), dict[str, Record | HSBError]()
    with ExitStack() as held:
        members = {}
        for spec in sorted(specs, key=lambda spec: spec.name):  # one order everywhere, so no two processes deadlock
            held.enter_context(store.lock(spec.name))
            if not retrain and (record := store.find(spec.name)):
                outcomes[spec.name] = record
                continue
            data = draw(spec.recipe, spec.recipe.n, spec.setting("data_seed"), "train")
            parameters = slabs.initial_parameters(spec.recipe, spec.setting("init_seed"))
            members[slabs.Member(spec.recipe, data, parameters, spec.setting("order_seed"))] = spec
            say(f"Training {spec}, on {hardware.device} in {hardware.precision}.")
        if not members:
            return outcomes
        held.enter_context(hardware.session())
        steps = held.enter_context(bar(max(m.recipe.max_steps for m in members), "Training, at most", "step"))
        started = time.perf_counter()
        for member in slabs.train(list(members), hardware, steps.update):
            spec = members[member]
            if not member.finite:
                outcomes[spec.name] = diverged(f"by step {max(member.checks):,}")
                continue
            metrics, history = _measure(spec, member)
            made = provenance(hardware.describe() | {"stacked_with": len(members) - 1}, time.perf_counter() - started)
            meta = {"kind": spec.kind, "spec": spec.to_meta(), "metrics": metrics, "provenance": made}
            outcomes[spec.name] = store.save(spec.name, (meta, history))
    return outcomes


def run(
    dataset: str = "lms5",
    profile: str = "quick",
    seed: int = 0,
    *,
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    retrain: bool = False,
) -> SlabResult:
    """Train a network on `lms5`, `lms7` or `ms57` and measure its four accuracies, or load that run if it is stored."""
    spec, store, device = SlabSpec.make(dataset, profile, seed, overrides), Store(), check_device(device)
    outcome = (None if retrain else store.find(spec.name)) or train_together([spec], store, device, retrain)[spec.name]
    if isinstance(outcome, HSBError):
        raise outcome
    return SlabResult(spec, outcome)
