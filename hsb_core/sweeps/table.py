"""Runs as a table, and its summary over seeds."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from hsb_core.errors import HSBError, cause
from hsb_core.names import unknown
from hsb_core.runs import analyses
from hsb_core.runs.run import NamedScore
from hsb_core.runs.spec import Result, describe_overrides
from hsb_core.sweeps.jobs import Job
from hsb_core.writing import PathLike

Row = tuple[dict[str, Any], int, dict[str, Any]]  # what was run, its seed, and what came of it


def _row(job: Job, outcome: Result | BaseException, varied: Iterable[str]) -> Row:
    spec = job.spec
    run: dict[str, Any] = spec.subject | {"profile": spec.profile}
    for name in varied:  # a seed that only follows the run's is left blank, or a summary would not average it
        if name in type(spec.recipe).model_fields and (name in job.varied or not name.endswith("_seed")):
            run[name] = spec.setting(name)
    run["overrides"] = describe_overrides({k: v for k, v in spec.overrides.items() if k not in run})
    if isinstance(outcome, BaseException):
        return run, spec.seed, {"error": cause(outcome)}
    metrics = outcome.metrics()
    if "dfr" in job.analyses:
        after = analyses.dfr(outcome)
        metrics |= {"dfr_repaired_pcs": after.repaired.pcs, "dfr_held_out_pcs": after.held_out.pcs}
    if "additivity" in job.analyses:
        metrics |= {f"additivity_{name}": value for name, value in analyses.additivity(outcome).metrics().items()}
    return run, spec.seed, metrics | {"error": ""}


def _own_row(score: NamedScore) -> Row:
    return {"coupling": score.coupling.name, "model": score.title}, score.seed, score.metrics() | {"error": ""}


def _frame(rows: Iterable[Row]) -> pd.DataFrame:
    runs, seeds, results = zip(*rows, strict=True)
    table = pd.concat([pd.DataFrame(runs).assign(seed=seeds), pd.DataFrame(results)], axis=1)
    return table[[*table.columns.drop("error"), "error"]]


def table_of(jobs: Sequence[Job], outcomes: Sequence[Result | BaseException]) -> pd.DataFrame:
    """One row a run: what was run, `seed`, the metrics, and `error`."""
    varied = dict.fromkeys(name for job in jobs for name in job.varied)
    return _frame(_row(job, outcome, varied) for job, outcome in zip(jobs, outcomes, strict=True))


def tabulate(results: Sequence[Result | NamedScore], *settings: str) -> pd.DataFrame:
    """Results, and scores from `hsb.score`, as the table that `hsb.sweep` gives. Each of `settings` gets a column."""
    known = sorted({name for x in results if isinstance(x, Result) for name in type(x.spec.recipe).model_fields})
    for name in settings:
        if name not in known:
            raise unknown("setting", name, known)
    return _frame(_row(Job(x.spec, settings), x, settings) if isinstance(x, Result) else _own_row(x) for x in results)


def summarize(table: pd.DataFrame | PathLike) -> pd.DataFrame:
    """Means and standard deviations over seeds of a sweep's table or its CSV. `runs` counts those that succeeded."""
    rows = table if isinstance(table, pd.DataFrame) else pd.read_csv(table, keep_default_na=False, na_values=[""])
    if not {"seed", "error"} <= set(rows):
        raise HSBError("This table has no columns `seed` and `error`: pass the one that hsb.sweep or --csv gave.")
    at = rows.columns.get_loc("seed")
    keys, metrics = list(rows.columns[:at]), list(rows.columns[at + 1 :].drop("error"))
    values = rows.astype(dict.fromkeys(metrics, float)).assign(runs=rows["error"].isna() | (rows["error"] == ""))
    columns = {f"{name}_{statistic}": (name, statistic) for name in metrics for statistic in ("mean", "std")}
    return values.groupby(keys, sort=False, dropna=False).agg(runs=("runs", "sum"), **columns).reset_index()
