"""The results that claims are judged on, looked up by what was run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.runs.spec import Result, Spec
from hsb_core.settings import PROFILES
from hsb_core.slabs.runs import SlabResult, SlabSpec
from hsb_core.views.captions import count_seeds

FULLEST_FIRST = tuple(reversed(PROFILES))


class Missing(Exception):
    """A claim needs a run that is not among the evidence."""


class Evidence:
    """Results of one profile and one set of overrides, looked up by what was run."""

    def __init__(self, results: Iterable[Result], profile: str, overrides: Mapping[str, Any] | None = None) -> None:
        self.results, self.profile, self.overrides = list(results), profile, dict(overrides or {})
        self.used: list[Result] = []

    def _select(self, spec: Spec[Any], same_seed: bool = False) -> list[Any]:
        found = [r for r in self.results if r.spec.family == spec.family]
        found = [r for r in found if r.spec.seed == spec.seed] if same_seed else found
        if not found:
            raise Missing
        self.used += found
        return found

    def images(self, coupling: str, model: str) -> list[ImageResult]:
        return self._select(ImageSpec.make(coupling, model, self.profile, 0, self.overrides))

    def slabs(self, dataset: str, settings: Mapping[str, Any], seed: int | None = None) -> list[SlabResult]:
        spec = SlabSpec.make(dataset, self.profile, seed or 0, {**settings, **self.overrides})
        return self._select(spec, seed is not None)


def models_of(runs: Sequence[Result]) -> str:
    *others, last = dict.fromkeys(run.spec.subject.get("model", "slab networks") for run in runs)
    return f"{', '.join(others)} and {last}" if others else last


def seeds_of(runs: Sequence[Result]) -> str:
    return count_seeds({run.spec.name: run.spec.family for run in runs}.values())


def basis(runs: Sequence[Result]) -> str:
    """The models, profile and seeds of some runs, as "resnet18, standard profile, 3 seeds"."""
    parts = []
    for profile in dict.fromkeys(run.spec.profile for run in runs):
        group = [run for run in runs if run.spec.profile == profile]
        seeds = seeds_of(group)
        parts.append(f"{models_of(group)}, {profile} profile, {seeds} seed{'s' * (seeds != '1')}")
    return "; ".join(parts)
