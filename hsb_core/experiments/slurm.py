"""Runs a sweep's tasks as a Slurm job array, through submitit."""

import math
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from hsb_core.environment import data_folder, say, thread_limits
from hsb_core.errors import HSBError
from hsb_core.experiments.jobs import Errors, Job, cause, work
from hsb_core.experiments.store import Store
from hsb_core.spec import Count, Seed, Settings

if TYPE_CHECKING:
    import submitit

POLL = 2.0  # seconds
MAX_REQUEUES = 20
MAX_ARRAY = 1000  # Slurm's default limit
Word = Annotated[str, BeforeValidator(str), Field(pattern=r"^[\w.,:+-]+$")]


def _minutes(value: Any) -> Any:
    """[D-]HH:MM:SS as minutes, which submitit needs to tell a timeout from a pre-emption."""
    clock = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d+)", str(value))
    if not clock:
        return value
    days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
    return 1440 * days + 60 * hours + minutes + math.ceil(seconds / 60)


class SlurmOptions(Settings):
    partition: Word | None = None
    account: Word | None = None
    gpus: Seed = 0
    time: Annotated[Count, BeforeValidator(_minutes)] = 120
    memory: Word | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value  # Slurm's names are case-sensitive


class _Task:
    """When Slurm pre-empts or times out a job, submitit queues it again, and the run resumes from its checkpoint."""

    def __call__(self, *arguments: Any) -> Errors:
        return work(*arguments)

    def checkpoint(self, *arguments: Any) -> "submitit.helpers.DelayedSubmission":
        import submitit

        return submitit.helpers.DelayedSubmission(self, *arguments)


def _queued(arrays: set[str]) -> set[str] | None:
    """The jobs that Slurm still holds, or None if it did not answer. This needs no accounting database."""
    listing = subprocess.run(["squeue", "--me", "--array", "--noheader", "--format=%i"], capture_output=True, text=True)
    return None if listing.returncode else {job for job in listing.stdout.split() if job.split("_")[0] in arrays}


def _errors(job: "submitit.Job[Errors]", task: list[Job]) -> Errors:
    reason = f"Slurm job {job.job_id} was cancelled or killed (see {job.paths.stderr}): run the sweep again to resume."
    if job.paths.result_pickle.exists():
        try:
            return job.result()
        except Exception as error:  # submitit's several kinds, each with the remote traceback
            reason = f"Slurm job {job.job_id} failed (see {job.paths.stderr}): {cause(error)}"
    return {run.spec.name: reason for run in task}


def execute(
    tasks: list[list[Job]], store: Store, device: str, options: SlurmOptions, threads: int, workers: int | None
) -> Generator[tuple[list[Job], Errors], None, None]:
    """Yield each task with its errors as it leaves the queue. An interruption cancels the rest."""
    try:
        import submitit
    except ImportError:
        raise HSBError("Slurm sweeps need submitit: install this package with its `slurm` extra.") from None
    if not shutil.which("sbatch"):
        raise HSBError("There is no sbatch on this machine: run from a login node, or sweep locally.")
    env = thread_limits(threads) | {"HSB_HOME": str(store.home), "HSB_DATA": str(data_folder())}
    executor = submitit.SlurmExecutor(store.home / "slurm", max_num_timeout=MAX_REQUEUES)
    executor.update_parameters(
        job_name="hsb",
        partition=options.partition,
        account=options.account,
        time=options.time,
        mem=options.memory,
        gres=f"gpu:{options.gpus}" if options.gpus else None,
        cpus_per_task=threads,
        array_parallelism=workers or MAX_ARRAY,
        signal_delay_s=30,
        setup=[f"export {name}={shlex.quote(value)}" for name, value in env.items()],
    )
    running: dict[str, tuple[submitit.Job[Errors], list[Job]]] = {}
    try:
        for start in range(0, len(tasks), MAX_ARRAY):
            part = tasks[start : start + MAX_ARRAY]
            try:
                with executor.batch():
                    jobs = [executor.submit(_Task(), task, store, device, False) for task in part]
            except submitit.core.utils.FailedJobError as error:
                raise HSBError(f"Slurm refused the jobs ({' '.join(str(error).split())}): check its options.") from None
            running |= {job.job_id: (job, task) for job, task in zip(jobs, part, strict=True)}
            say(f"Submitted Slurm job {jobs[0].job_id.split('_')[0]}; its logs go to {store.home / 'slurm'}.")
        while running:
            time.sleep(POLL)
            queued = _queued({job_id.split("_")[0] for job_id in running})
            for job_id in [] if queued is None else [job_id for job_id in running if job_id not in queued]:
                job, task = running.pop(job_id)
                yield task, _errors(job, task)
    finally:
        if running:
            subprocess.run(["scancel", *running])
