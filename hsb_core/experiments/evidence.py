"""Finds stored results without training anything."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hsb_core.experiments.catalog import CouplingLike
from hsb_core.experiments.result import Result
from hsb_core.experiments.slab_runs import SlabResult, SlabSpec
from hsb_core.experiments.specs import Spec
from hsb_core.experiments.store import Store
from hsb_core.spec import PROFILES, WIDTHS

FULLEST_FIRST = tuple(reversed(PROFILES))


def stored(
    coupling: CouplingLike,
    store: Store,
    models: Iterable[str] = WIDTHS,
    overrides: Mapping[str, Any] | None = None,
) -> list[Result]:
    """Every stored run of a coupling, by model, then fullest profile first, then by seed."""
    results = []
    for model in models:
        for profile in FULLEST_FIRST:
            first = Spec.make(coupling, model, profile, 0, overrides)
            for spec in (replace(first, seed=seed) for seed in store.seeds(first.family)):
                results += [Result(spec, record, store)] if (record := store.find(spec.name)) else []
    return results


class Missing(Exception):
    """A claim needs a run that is not among the evidence."""


class Evidence:
    """Results of one profile and one set of overrides, looked up by what was run."""

    def __init__(
        self, results: Iterable[Result | SlabResult], profile: str, overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.results, self.profile, self.overrides = list(results), profile, dict(overrides or {})
        self.used: list[Result | SlabResult] = []

    def _select(self, spec: Spec | SlabSpec, same_seed: bool = False) -> list[Any]:
        found = [r for r in self.results if r.spec.family == spec.family]
        found = [r for r in found if r.spec.seed == spec.seed] if same_seed else found
        if not found:
            raise Missing
        self.used += found
        return found

    def images(self, coupling: str, model: str) -> list[Result]:
        return self._select(Spec.make(coupling, model, self.profile, 0, self.overrides))

    def slabs(self, dataset: str, settings: Mapping[str, Any], seed: int | None = None) -> list[SlabResult]:
        spec = SlabSpec.make(dataset, self.profile, seed or 0, {**settings, **self.overrides})
        return self._select(spec, seed is not None)
