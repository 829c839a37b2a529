"""Turns subjects, models, seeds and settings into a sweep's jobs."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import hsb_core
from hsb_core.data import catalog
from hsb_core.errors import HSBError
from hsb_core.lookup import NO_MODELS, make_spec
from hsb_core.names import choose, match
from hsb_core.runs.analyses import ANALYSES
from hsb_core.runs.image_training import Model
from hsb_core.runs.images import renamed
from hsb_core.settings import PROFILES, Count, Seed, coerce, hub_name
from hsb_core.slabs.data import DATASETS
from hsb_core.sweeps.jobs import Job

MOST_RUNS = 100_000


@dataclass(frozen=True)
class Point:
    """One configuration of a sweep, for a grid that is not every combination. It is run with `seeds` seeds."""

    subject: catalog.CouplingLike  # or a slab dataset's name
    settings: Mapping[str, Any] = field(default_factory=dict)
    seeds: int = 1
    model: Model | None = None
    analyses: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        coerce(self.seeds, Count, "A point's number of seeds")


def listed(value: Any) -> list[Any]:
    """One value or several, as a list. An endless one is cut just past what a sweep can hold."""
    single = isinstance(value, str | Mapping) or not isinstance(value, Iterable) or hasattr(value, "state_dict")
    return [value] if single else list(itertools.islice(value, MOST_RUNS + 1))


def _models(models: Any) -> list[Any]:
    """The models to sweep. A mapping gives its factories their names."""
    if isinstance(models, Mapping):
        return [renamed(model, str(name)) for name, model in models.items()]
    return listed(models)


def _points(subject: Any, profile: str) -> Iterable[Point]:
    if isinstance(subject, Point):
        return [subject]
    if not catalog.is_name(subject) or match(subject, [*catalog.COUPLINGS, *DATASETS]):
        return [Point(subject)]
    studies = hsb_core.STUDIES
    return studies[choose("coupling, dataset or study", subject, [*catalog.COUPLINGS, *DATASETS, *studies])](profile)


def plan(
    subjects: Any,
    *,
    models: Any = None,
    profile: str = "quick",
    seeds: Any = None,
    first_seed: int = 0,
    grid: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    analyses: Any = None,
    cache_key: str | None = None,
    usual_analyses: bool = True,
) -> list[Job]:
    """Every distinct run asked for. Without `seeds`, each point takes its own number, from `first_seed` up."""
    profile, each_model = choose("profile", profile, PROFILES), _models(models)
    axes = {name: listed(values) for name, values in coerce(grid or {}, dict[str, Any], "The grid").items()}
    fixed = coerce(overrides or {}, dict[str, Any], "Overrides")
    chosen = None if seeds is None else coerce(listed(seeds), list[Seed], "A seed")
    asked = None if analyses is None else [choose("analysis", kind, ANALYSES) for kind in listed(analyses)]
    if both := axes.keys() & fixed.keys():
        raise HSBError(f"Setting {both.pop()!r} is both swept and fixed: keep one.")
    points = [point for subject in listed(subjects) for point in _points(subject, profile)]
    size = sum(point.seeds if chosen is None else len(chosen) for point in points)
    size *= len(each_model) * math.prod(map(len, axes.values()))
    if not 0 < size <= MOST_RUNS:
        raise HSBError(
            f"A sweep has from 1 to {MOST_RUNS:,} runs, and this one has {'more' if size else 'none'}: check its "
            "couplings, models, seeds and settings."
        )
    jobs: dict[object, Job] = {}
    loaded: dict[object, Any] = {}  # own images are read once for each size, not once a setting
    for point, model, values in itertools.product(points, each_model, itertools.product(*axes.values())):
        settings = {**point.settings, **fixed, **dict(zip(axes, values, strict=True))}
        first, *others = chosen or range(first_seed, first_seed + point.seeds)
        model = point.model if model is None else model
        source = id(point.subject), str(settings.get("image_size")), bool(hub_name(model))  # which has its own size
        made = make_spec(loaded.get(source, point.subject), model, profile, first, settings, cache_key)
        loaded[source] = getattr(made, "coupling", point.subject)
        for spec in (made, *(made.with_seed(seed) for seed in others)):
            wanted = [*point.analyses, *spec.usual_analyses * usual_analyses] if asked is None else asked
            earlier = jobs.get(key := (spec.name, *spec.subject.values()), Job(spec))
            varied = tuple(dict.fromkeys([*earlier.varied, *point.settings, *axes]))
            jobs[key] = Job(spec, varied, tuple(k for k in spec.analyses if k in (*earlier.analyses, *wanted)))
    if models is not None and not any("model" in job.spec.subject for job in jobs.values()):
        raise HSBError(NO_MODELS)
    _require_distinct_names(jobs.values())
    return list(jobs.values())


def _require_distinct_names(jobs: Iterable[Job]) -> None:
    """Different runs under one description would be averaged as one in a summary."""
    seen: dict[str, str] = {}
    for spec in (job.spec for job in jobs):
        if seen.setdefault(repr([spec.subject, spec.overrides, spec.seed]), spec.name) != spec.name:
            called = " with ".join(map(repr, spec.subject.values()))
            raise HSBError(
                f"Two different runs of this sweep are both called {called}: pass name= to Coupling, or name the "
                'models, as in models={"wide": factory}.'
            )
