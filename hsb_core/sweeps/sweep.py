"""Many runs at once."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import pandas as pd

from hsb_core.environment import bar, say
from hsb_core.errors import HSBError, cause
from hsb_core.names import choose
from hsb_core.runs.spec import Result
from hsb_core.runs.store import Store, open_store
from hsb_core.settings import Count, check_device, coerce
from hsb_core.sweeps import local
from hsb_core.sweeps import slurm as cluster
from hsb_core.sweeps.jobs import Errors, Job, tasks
from hsb_core.sweeps.plan import plan
from hsb_core.sweeps.table import table_of
from hsb_core.writing import PathLike


def _to_do(jobs: list[Job], store: Store, retrain: bool) -> tuple[list[Job], Errors]:
    """The jobs that are not stored, each run once and checked; and the errors of stored ones that are damaged."""
    missing: dict[str, Job] = {}
    errors: Errors = {}
    for job in jobs:
        try:
            if retrain or job.load(store) is None:
                analyses = {*job.analyses, *missing.get(job.spec.name, job).analyses}
                missing[job.spec.name] = Job(job.spec, analyses=tuple(sorted(analyses)))
        except HSBError as damage:
            errors[job.spec.name] = damage
    for job in {job.spec.family: job for job in missing.values()}.values():
        job.spec.check(job.analyses)  # this also downloads, once and here: compute nodes may have no network
    if missing:
        say(f"{len(missing)} of {len(jobs)} runs to do.")
    return list(missing.values()), errors


def complete(
    jobs: list[Job],
    store: Store,
    *,
    on: str = "local",
    device: str = "auto",
    workers: int | None = None,
    threads: int | None = None,
    slurm: Mapping[str, Any] | None = None,
    retrain: bool = False,
) -> list[Result | BaseException]:
    """Do the jobs that are not stored yet, and return each job's result or what stopped it."""
    on, device = choose("place", on, ("local", "slurm")), check_device(device)
    workers, threads = coerce(workers, Count | None, "workers"), coerce(threads, Count | None, "threads")
    if slurm and on != "slurm":
        raise HSBError(f"Slurm options ({', '.join(slurm)}) need a Slurm sweep: add --on slurm.")
    options = cluster.SlurmOptions.checked(slurm)
    missing, errors = _to_do(jobs, store, retrain)
    trained = {job.spec.name for job in missing if retrain or not store.find(job.spec.name) or job.lacks_weights(store)}
    if missing:
        if on == "slurm":
            ended = cluster.execute(
                tasks(missing, options.gpu_count > 0), store, device, options, threads or 1, workers
            )
        else:
            from hsb_core.training.cpu.threads import users_count

            threads = threads or users_count()
            slots = local.workers_for(device, workers, threads)
            ended = local.execute(tasks(missing, "CUDA_VISIBLE_DEVICES" in slots[0][1]), store, slots, threads, retrain)
        with bar(len(missing), "Sweep", "run", slow=True) as progress, closing(ended):
            for task, failed in ended:
                errors |= failed
                progress.update(len(task))
    outcomes: list[Result | BaseException] = []
    for job in jobs:
        outcome = errors.get(job.spec.name) or job.load(store) or HSBError("Its result has been removed.")
        if isinstance(outcome, Result) and job.spec.name in trained:
            outcome.origin = "trained"
        outcomes.append(outcome)
    return outcomes


def run_all(
    subjects: Any,
    *,
    models: Any = None,
    profile: str = "quick",
    seeds: Any = None,
    grid: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    analyses: Any = None,
    first_seed: int = 0,
    cache_key: str | None = None,
    device: str = "auto",
    retrain: bool = False,
    published: bool = False,
) -> list[Any]:
    """The results of every combination of subjects, models, `grid` values and seeds, trained unless stored.

    With `published`, a published `quick` run counts as stored too, as those of the other profiles always do.
    """
    options = {"grid": grid, "overrides": overrides, "analyses": analyses, "first_seed": first_seed}
    jobs = plan(
        subjects, models=models, profile=profile, seeds=seeds, cache_key=cache_key, usual_analyses=False, **options
    )
    store = replace(open_store(), own_quick_runs=not coerce(published, bool, "published"))
    outcomes = complete(jobs, store, device=device, retrain=coerce(retrain, bool, "retrain"))
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes


def sweep(
    subjects: Any,
    *,
    models: Any = None,
    profile: str = "quick",
    seeds: Any = None,
    grid: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    analyses: Any = None,
    cache_key: str | None = None,
    store: PathLike | None = None,
    on: str = "local",
    device: str = "auto",
    workers: int | None = None,
    threads: int | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Run every combination of subjects, models, `grid` values and seeds that is not stored, and give a row for each.

    A failed run does not stop the others: its cause is printed, and is in the column `error`.
    """
    options = {"grid": grid, "overrides": overrides, "analyses": analyses}
    jobs = plan(subjects, models=models, profile=profile, seeds=seeds, cache_key=cache_key, **options)
    outcomes = complete(jobs, open_store(store), on=on, device=device, workers=workers, threads=threads, slurm=slurm)
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, BaseException):
            say(f"Failed: {job.spec}: {cause(outcome)}")
    return table_of(jobs, outcomes)
