"""A slab run's spec and result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hsb_core.environment import bar, say
from hsb_core.errors import HSBError, diverged, require_memory
from hsb_core.names import choose
from hsb_core.runs.checkpoints import Checkpoints
from hsb_core.runs.obtaining import obtain
from hsb_core.runs.spec import Progress, Result, Spec
from hsb_core.runs.store import Arrays, Content, Record, Store, open_store
from hsb_core.settings import PROFILES, Seed, coerce
from hsb_core.slabs.data import DATASETS, default_sides, draw, require_room
from hsb_core.slabs.metrics import accuracy, randomized
from hsb_core.slabs.recipe import SlabRecipe, slab_defaults

if TYPE_CHECKING:
    from hsb_core.slabs.training import Member

STACK_MODELS, STACK_BYTES = 64, 2e9  # limits of one stack on a GPU


@dataclass(frozen=True, eq=False)
class SlabSpec(Spec["SlabResult"]):
    kind = "slabs"
    revision = 1

    recipe: SlabRecipe
    dataset: str
    asked: Mapping[str, Any]  # the overrides as given

    @classmethod
    def make(
        cls, dataset: str, profile: str = "quick", seed: int = 0, overrides: Mapping[str, Any] | None = None
    ) -> Self:
        dataset, profile = choose("slab dataset", dataset, DATASETS), choose("profile", profile, PROFILES)
        seed, defaults = coerce(seed, Seed, "The seed"), slab_defaults(dataset, profile)
        recipe = SlabRecipe.checked(defaults, overrides)
        recipe.features()
        # A value that is only the default spelled out is the same run.
        implied = dict(zip(("p_plus", "p_minus"), default_sides(recipe.slabs), strict=True))
        implied |= dict.fromkeys(("data_seed", "init_seed", "order_seed"), seed)
        recipe = recipe.model_copy(update={k: None for k, v in implied.items() if getattr(recipe, k) == v})
        return cls(profile, seed, recipe.changed_from(defaults), recipe, dataset, overrides or {})

    @classmethod
    def from_meta(cls, meta: dict[str, Any]) -> Self:
        recipe, overrides = SlabRecipe.checked(meta["recipe"]), meta["overrides"]
        return cls(meta["profile"], meta["seed"], overrides, recipe, meta["dataset"], overrides)

    def with_seed(self, seed: int) -> Self:
        return self.make(self.dataset, self.profile, seed, self.asked)

    @property
    def subject(self) -> dict[str, str]:
        return {"dataset": self.dataset}

    @property
    def identity(self) -> dict[str, Any]:
        return {"dataset": self.dataset, "recipe": self.recipe.changed_from({})}

    @property
    def stack(self) -> tuple[object, float]:
        return self.recipe.stack_key, max(1 / STACK_MODELS, 8 * self.recipe.n * self.recipe.d / STACK_BYTES)

    def setting(self, name: str) -> Any:
        """A setting's value in force, where None in the recipe stands for one."""
        value = getattr(self.recipe, name)
        if value is None and name.endswith("_seed"):
            return self.seed
        if value is None and name in ("p_plus", "p_minus"):
            return default_sides(self.recipe.slabs)[name == "p_minus"]
        return value

    def check(self, analyses: Sequence[str] = ()) -> None:
        recipe = self.recipe
        weights = recipe.width * (recipe.d + (recipe.depth - 1) * recipe.width)
        activations = (2 * recipe.depth * recipe.width + recipe.d + 4000) * recipe.batch_size  # and 1,000 batches' rows
        require_memory(16 * weights + 4 * activations, "This slab network", "lower width, depth or batch_size")
        require_room(recipe.n + recipe.n_validation, recipe.d)

    @classmethod
    def train(
        cls, specs: Sequence[Self], store: Store, device: str, progress: Progress | None
    ) -> Iterator[tuple[Self, Content | HSBError]]:
        from hsb_core.slabs import training
        from hsb_core.training import devices

        hardware, members = devices.choose(device, specs[0].recipe.precision), dict[training.Member, Self]()
        described = hardware.describe() | {"stacked_with": len(specs) - 1}
        checkpoints = {spec: Checkpoints(store.checkpoint(spec.name), described, len(specs)) for spec in specs}

        def paused(going: list[training.Member]) -> None:
            for member in going:
                checkpoints[members[member]].offer(member.state)
                steps.update(max(0, member.step - steps.n))

        for spec in specs:
            data = draw(spec.recipe, spec.recipe.n, spec.setting("data_seed"), "train")
            parameters = training.initial_parameters(spec.recipe, spec.setting("init_seed"))
            member = training.Member(spec.recipe, data, parameters, spec.setting("order_seed"))
            if saved := checkpoints[spec].resume():
                member.resume(saved)
            say(f"{'Resuming' if saved else 'Training'} {spec}, on {hardware}.")
            members[member] = spec
        most, done = max(m.recipe.max_steps for m in members), max(m.step for m in members)
        with hardware.session(), bar(most, "Training, at most", "step", done) as steps:
            for member in training.train(list(members), hardware, paused):
                spec = members[member]
                if not member.finite:
                    checkpoints[spec].path.unlink(missing_ok=True)
                    yield spec, diverged(f"by step {member.step:,}")
                    continue
                metrics, history = _measure(spec, member)
                yield spec, ({"metrics": metrics, "provenance": checkpoints[spec].provenance()}, history)

    def result(self, record: Record, store: Store) -> "SlabResult":
        return SlabResult(self, record, store)


class SlabResult(Result):
    """A finished slab run. Accuracies are in percent."""

    spec: SlabSpec

    def __init__(self, spec: SlabSpec, record: Record, store: Store) -> None:
        super().__init__(record, store)
        self.spec = spec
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
        return f"<{self.spec}: {self.report()}>"

    def report(self) -> str:
        end = "converged" if self.converged else "capped"
        return (
            f"train {self.train:.1f}, validation {self.validation:.1f}, S-randomized {self.s_randomized:.1f}, "
            f"Sc-randomized {self.sc_randomized:.1f}; {end} at {self.steps:,} steps"
        )

    def metrics(self) -> dict[str, Any]:
        return dict(self.record.meta["metrics"])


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
    return obtain(SlabSpec.make(dataset, profile, seed, overrides), open_store(), device, retrain)
