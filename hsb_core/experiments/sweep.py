"""Many runs at once, as a table."""

import os
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import pandas as pd

from hsb_core.data import datasets
from hsb_core.environment import bar, say
from hsb_core.errors import HSBError
from hsb_core.experiments import local
from hsb_core.experiments import slurm as cluster
from hsb_core.experiments.jobs import Errors, Job, plan
from hsb_core.experiments.slab_runs import SlabSpec
from hsb_core.experiments.specs import Spec, check_device
from hsb_core.experiments.store import Store
from hsb_core.spec import Count, choose, coerce

STACK_MODELS, STACK_BYTES = 64, 2e9  # limits of one stack of slab runs on a GPU


def _tasks(jobs: list[Job], stacked: bool) -> list[list[Job]]:
    """One task a run; on a GPU, slab runs of one network share a task."""
    tasks, filling = [], dict[object, list[Job]]()
    for job in jobs:
        key = job.spec.recipe.stack_key if stacked and isinstance(job.spec, SlabSpec) else job.spec.name
        task = filling.get(key, [])
        size = sum(8 * j.spec.setting("n") * j.spec.setting("d") for j in task)
        if not task or len(task) >= STACK_MODELS or size >= STACK_BYTES:
            task = filling[key] = []
            tasks.append(task)
        task.append(job)
    return tasks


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
) -> Errors:
    """Do the jobs that are not stored yet, and return the causes of those that failed."""
    on, device = choose("place", on, dict.fromkeys(("local", "slurm"))), check_device(device)
    workers, threads = coerce(workers, Count | None, "workers"), coerce(threads, Count | None, "threads")
    if slurm and on != "slurm":
        raise HSBError(f"Slurm options ({', '.join(slurm)}) need a Slurm sweep: add --on slurm.")
    options, errors, missing = cluster.SlurmOptions.checked(slurm), {}, []
    for job in jobs:
        try:
            missing += [job] if retrain or job.load(store) is None else []
        except HSBError as damage:
            errors[job.spec.name] = str(damage)
    if not missing:
        return errors
    full = [job.spec for job in missing if isinstance(job.spec, Spec) and job.spec.recipe.data == "full"]
    for name in {level.name for spec in full for level in spec.coupling.levels if not level.own} & {*datasets.READERS}:
        datasets.load(name)  # once and here: compute nodes may have no network
    say(f"{len(missing)} of {len(jobs)} runs to do.")
    if on == "slurm":
        outcomes = cluster.execute(_tasks(missing, options.gpus > 0), store, device, options, threads or 1, workers)
    else:
        slots = local.devices(device, workers, threads)
        outcomes = local.execute(_tasks(missing, slots[0].startswith("cuda")), store, slots, threads, retrain)
    with bar(len(missing), "Sweep", "run") as progress, closing(outcomes):
        for task, failed in outcomes:
            errors |= failed
            progress.update(len(task))
    return errors


def tabulate(jobs: list[Job], store: Store, errors: Errors) -> pd.DataFrame:
    """One row a run: what was run, `seed`, the metrics, and `error`."""
    varied = dict.fromkeys(name for job in jobs for name in job.varied)
    rows = [job.row(None if job.spec.name in errors else job.load(store), varied) for job in jobs]
    keys = dict.fromkeys(name for row in rows for name in list(row)[: list(row).index("seed")])
    table = pd.DataFrame(rows).assign(error=[errors.get(job.spec.name, "") for job in jobs])
    return table[[*keys, *(column for column in table if column not in keys)]]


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
    store: str | os.PathLike[str] | None = None,
    on: str = "local",
    device: str = "auto",
    workers: int | None = None,
    threads: int | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """Run every combination of subjects, models, seeds and `grid` values, skipping those that are stored.

    A subject is a coupling, a slab dataset or a named study. The table has one row a run. A failed run does not stop
    the others: its cause is printed, and is in the column `error`.
    """
    options = {"grid": grid, "overrides": overrides, "analyses": analyses}
    jobs = plan(subjects, models=models, profile=profile, seeds=seeds, cache_key=cache_key, **options)
    results = Store(store)
    errors = complete(jobs, results, on=on, device=device, workers=workers, threads=threads, slurm=slurm)
    for job in jobs:
        if job.spec.name in errors:
            say(f"Failed: {job.spec}: {errors[job.spec.name]}")
    return tabulate(jobs, results, errors)


def summarize(table: pd.DataFrame) -> pd.DataFrame:
    """A sweep's means and standard deviations over seeds. `runs` counts those that succeeded."""
    at = table.columns.get_loc("seed")
    keys, metrics = list(table.columns[:at]), list(table.columns[at + 1 :].drop("error"))
    values = table.astype(dict.fromkeys(metrics, float)).assign(runs=table["error"].fillna("") == "")
    columns = {f"{name}_{statistic}": (name, statistic) for name in metrics for statistic in ("mean", "std")}
    return values.groupby(keys, sort=False, dropna=False).agg(runs=("runs", "sum"), **columns).reset_index()
