"""What runs of every kind have: a frozen spec, the name that its result is stored under, and that result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from hsb_core.errors import HSBError
from hsb_core.runs.store import Content, Record, Store, key
from hsb_core.settings import Settings

Progress = Callable[[int, int], object]  # (steps done, steps in all); it may raise to stop the run


def describe_overrides(overrides: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}" for name, value in overrides.items()
    )


def marked(text: str, overrides: Mapping[str, Any]) -> str:
    """`text`, which names a profile, followed by any overrides."""
    return f"{text} with {describe_overrides(overrides)}" if overrides else text


@dataclass(frozen=True, eq=False)
class Spec[ItsResult: "Result"](ABC):
    kind: ClassVar[str]
    revision: ClassVar[int]  # goes up only when a fix changes what a run means
    analyses: ClassVar[tuple[str, ...]] = ()  # what can be computed from its weights

    profile: str
    seed: int
    overrides: dict[str, Any]  # the settings that differ from the profile's
    recipe: Settings

    @property
    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides the result, but for the seed."""

    @property
    @abstractmethod
    def subject(self) -> dict[str, str]:
        """What is run, by the headings of a table."""

    @abstractmethod
    def check(self, analyses: Sequence[str] = ()) -> None:
        """Fetch the data, and refuse all that can be seen to fail without training."""

    @classmethod
    @abstractmethod
    def train(
        cls, specs: Sequence[Self], store: Store, device: str, progress: Progress | None
    ) -> Iterator[tuple[Self, Content | HSBError]]:
        """Train specs of one `stack`, and yield each as it ends. One may diverge without the rest."""

    @abstractmethod
    def result(self, record: Record, store: Store) -> ItsResult: ...

    @property
    def stack(self) -> tuple[object, float]:
        """A value shared by the runs that a GPU can train at once, and the share of its room that this one takes."""
        return self.name, 1.0

    @property
    def holds_own_code(self) -> bool:
        return False

    @property
    def usual_analyses(self) -> tuple[str, ...]:
        """What a sweep computes unasked."""
        return ()

    def setting(self, name: str) -> Any:
        return getattr(self.recipe, name)

    def with_seed(self, seed: int) -> Self:
        return replace(self, seed=seed)

    def find(self, store: Store) -> ItsResult | None:
        record = store.find(self.name)
        return self.result(record, store) if record else None

    def to_meta(self) -> dict[str, Any]:
        return self.identity | {"profile": self.profile, "seed": self.seed, "overrides": self.overrides}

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
        return f"{', '.join(self.subject.values())}, {self.protocol}, seed {self.seed}"


class Result(ABC):
    """A finished run."""

    spec: Spec[Any]

    def __init__(self, record: Record, store: Store) -> None:
        self.record, self.store, self.path, self.origin = record, store, record.path, record.origin
        self.provenance: dict[str, Any] = record.meta["provenance"]

    @abstractmethod
    def metrics(self) -> dict[str, Any]:
        """Its columns in a sweep's table."""

    @abstractmethod
    def report(self) -> str:
        """What `hsb run` prints."""

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values."""
        run = self.spec.subject | {name: getattr(self.spec, name) for name in ("profile", "seed", "overrides")}
        return run | self._details() | {"origin": self.origin, "path": str(self.path), "provenance": self.provenance}

    def _details(self) -> dict[str, Any]:
        return self.metrics()
