"""A sweep's runs: planning them, doing them in a worker, and reading them back as rows."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hsb_core.data.builder import Builder
from hsb_core.data.coupling import Coupling
from hsb_core.data.slabs import DATASETS
from hsb_core.errors import HSBError
from hsb_core.experiments import analyses as weights
from hsb_core.experiments import catalog
from hsb_core.experiments.result import Result
from hsb_core.experiments.run import run_spec
from hsb_core.experiments.slab_runs import SlabResult, SlabSpec, slab_dataset, train_together
from hsb_core.experiments.specs import Model, Spec, describe_overrides
from hsb_core.experiments.store import Store
from hsb_core.experiments.studies import STUDIES, Point
from hsb_core.spec import PROFILES, Seed, choose, coerce

Errors = dict[str, str]  # run name -> cause


@dataclass(frozen=True)
class Job:
    spec: Spec | SlabSpec
    varied: tuple[str, ...] = ()  # settings that get a column in the table
    analyses: tuple[str, ...] = ()

    def load(self, store: Store) -> Result | SlabResult | None:
        """The result, if it and its analyses are stored."""
        record = store.find(self.spec.name)
        if record is None:
            return None
        if isinstance(self.spec, SlabSpec):
            return SlabResult(self.spec, record)
        result = Result(self.spec, record, store)
        return result if all(store.find(weights.analysis_name(result, kind)) for kind in self.analyses) else None

    def row(self, result: Result | SlabResult | None, varied: Iterable[str]) -> dict[str, Any]:
        spec, row = self.spec, dict[str, Any]()
        if isinstance(spec, SlabSpec):
            row |= {"dataset": spec.dataset}
        else:
            row |= {"coupling": spec.coupling.name, "model": spec.model_name}
        row |= {"profile": spec.profile}
        for name in varied:  # a seed that only follows the run's is left blank, or a summary would not average it
            if name in type(spec.recipe).model_fields and (name in self.varied or not name.endswith("_seed")):
                row[name] = spec.setting(name)
        row |= {"overrides": describe_overrides({k: v for k, v in spec.overrides.items() if k not in row})}
        row |= {"seed": spec.seed} | (result.metrics() if result else {})
        if isinstance(result, Result) and "dfr" in self.analyses:
            after = weights.dfr(result)
            row |= {"dfr_repaired_pcs": after.repaired.pcs, "dfr_held_out_pcs": after.held_out.pcs}
        return row


def listed(value: Any) -> list[Any]:
    """One value or several, as a list."""
    single = isinstance(value, str | Mapping) or not isinstance(value, Iterable) or hasattr(value, "state_dict")
    return [value] if single else list(value)


def _points(subject: Any, models: Sequence[Model] | None, profile: str, seed: int) -> Iterator[Point]:
    points: Iterable[Point] = [Point(subject)]
    if catalog.is_name(subject):
        name = choose("coupling, dataset or study", subject, {**catalog.COUPLINGS, **DATASETS, **STUDIES})
        points = STUDIES[name](profile, seed) if name in STUDIES else [Point(name)]
    for point in points:
        yield from (replace(point, model=model) for model in models or [point.model])


def _usual_analyses(spec: Spec) -> tuple[str, ...]:
    usual = isinstance(spec.model, str) and spec.model.startswith("resnet18") and not spec.overrides
    return catalog.ANALYSES.get(catalog.known_as(spec.coupling) or "", ()) if usual else ()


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
    """Every distinct run asked for, checked before any starts. Without `seeds`, each point takes its own number."""
    profile, models = choose("profile", profile, PROFILES), None if models is None else listed(models)
    axes = {name: listed(values) for name, values in coerce(grid or {}, dict[str, Any], "The grid").items()}
    fixed = coerce(overrides or {}, dict[str, Any], "Overrides")
    chosen = None if seeds is None else [coerce(seed, Seed, "A seed") for seed in listed(seeds)]
    asked = None if analyses is None else tuple(choose("analysis", kind, weights.ANALYSES) for kind in listed(analyses))
    if both := axes.keys() & fixed.keys():
        raise HSBError(f"Setting {both.pop()!r} is both swept and fixed: keep one.")
    points = [point for subject in listed(subjects) for point in _points(subject, models, profile, first_seed)]
    if models and points and all(slab_dataset(point.subject) for point in points):
        raise HSBError("Slab runs have no models to sweep: vary the settings depth, width or activation instead.")
    jobs: dict[str, Job] = {}
    loaded: dict[object, Coupling] = {}  # own images are read once for each size, not once a run
    for point, values in itertools.product(points, itertools.product(*axes.values())):
        settings = {**point.settings, **fixed, **dict(zip(axes, values, strict=True))}
        for seed in range(first_seed, first_seed + point.seeds) if chosen is None else chosen:
            if dataset := slab_dataset(point.subject):
                job = Job(SlabSpec.make(dataset, profile, seed, settings))
            else:
                source = (id(point.subject), str(settings.get("image_size")))
                spec = Spec.make(loaded.get(source, point.subject), point.model, profile, seed, settings, cache_key)
                loaded[source] = Builder(spec.coupling, spec.recipe, seed).coupling  # which checks the sizes
                usual = _usual_analyses(spec) if usual_analyses else ()
                job = Job(spec, analyses=(*point.analyses, *usual) if asked is None else asked)
            earlier = jobs.get(job.spec.name, job)
            varied = tuple(dict.fromkeys([*earlier.varied, *point.settings, *axes]))
            jobs[job.spec.name] = Job(job.spec, varied, tuple(dict.fromkeys([*earlier.analyses, *job.analyses])))
    if not jobs:
        raise HSBError("The sweep has no runs: give it at least one coupling, model, seed and value of each setting.")
    _require_distinct_names(jobs.values())
    return list(jobs.values())


def _require_distinct_names(jobs: Iterable[Job]) -> None:
    """Two couplings or models of one name would be averaged as one in a summary."""
    seen: dict[tuple[object, ...], object] = {}
    for spec in (job.spec for job in jobs if isinstance(job.spec, Spec)):
        tree = (spec.identity["levels"], spec.coupling.paths)
        size = spec.recipe.image_size  # own images have a fingerprint for each size
        for kind, name, value in (("couplings", spec.coupling.name, tree), ("models", spec.model_name, spec.model)):
            if seen.setdefault((kind, name, size), value) != value:
                remedy = "pass name= to Coupling" if kind == "couplings" else "define each with def"
                raise HSBError(f"Two different {kind} of this sweep are both called {name!r}: {remedy}.")


def cause(error: BaseException) -> str:
    return str(error) if isinstance(error, HSBError) else f"{type(error).__name__}: {error}".splitlines()[0]


def work(jobs: Sequence[Job], store: Store, device: str, retrain: bool) -> Errors:
    """Do one task, which is an image run with its analyses or a stack of slab runs, and return what failed."""
    try:
        if slabs := [job.spec for job in jobs if isinstance(job.spec, SlabSpec)]:
            outcomes = train_together(slabs, store, device, retrain)
            return {name: str(outcome) for name, outcome in outcomes.items() if isinstance(outcome, HSBError)}
        (job,) = jobs
        assert isinstance(job.spec, Spec)
        result = run_spec(job.spec, store, device, retrain)
        if result.origin == "published" and job.load(store) is None:  # an analysis needs weights
            result = run_spec(job.spec, store, device, retrain=True)
        for kind in job.analyses:
            weights.analyse(result, kind, device)
        return {}
    except Exception as error:  # a user's model may raise anything, and the other runs must go on
        return {job.spec.name: cause(error) for job in jobs}
