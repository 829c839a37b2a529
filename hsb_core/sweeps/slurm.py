"""Runs a sweep's tasks as a Slurm job array, through submitit."""

import math
import os
import re
import shlex
import shutil
import subprocess
import time
import traceback
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from hsb_core.environment import data_folder, say, thread_limits
from hsb_core.errors import HSBError, cause
from hsb_core.runs.store import Store
from hsb_core.settings import Count, Settings
from hsb_core.sweeps import local
from hsb_core.sweeps.jobs import Errors, Task, failed, work

if TYPE_CHECKING:
    import submitit

POLL = 2.0  # seconds
FILE_DELAY = 30.0  # seconds that a network file system may take to show a new file
SILENCE = 600.0  # seconds for which squeue may fail
MAX_REQUEUES = 20
MAX_ARRAY = 1000  # Slurm's default limit
Line = Annotated[str, BeforeValidator(str), Field(pattern=r"^[^\r\n]*$")]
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
    qos: Word | None = None
    constraint: Line | None = None
    gpus: Annotated[Word, Field(pattern=r"^([\w.-]+:)?\d+$")] = "0"  # a number, or TYPE:NUMBER
    time: Annotated[Count, BeforeValidator(_minutes)] = 120
    memory: Word | None = None
    sbatch: dict[Word, Line] = Field(default_factory=dict)  # any other options; an empty value is a flag

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value  # Slurm's names are case-sensitive

    @property
    def gpu_count(self) -> int:
        return int(self.gpus.rpartition(":")[2])


class _Job:
    """Does a task on each of its GPUs. When Slurm pre-empts it or times it out, it is queued again and resumes."""

    def __call__(self, tasks: list[Task], store: Store, device: str, threads: int) -> dict[str, str]:
        if len(tasks) > 1:
            outcomes = local.execute(tasks, store, local.workers_for(device, None, threads, 1), threads, False)
            errors = {name: error for _, found in outcomes for name, error in found.items()}
        else:
            try:
                errors = work(tasks[0], store, device, False)
            except Exception as error:  # a user's model may raise anything
                errors = failed(tasks[0], error)
        for problem in errors.values():
            traceback.print_exception(problem)  # into the job's log
        return {name: cause(problem) for name, problem in errors.items()}

    def checkpoint(self, *arguments: Any) -> "submitit.helpers.DelayedSubmission":
        import submitit

        return submitit.helpers.DelayedSubmission(self, *arguments)


@contextmanager
def _outside_any_allocation() -> Iterator[None]:
    """A job that is submitted from within another would inherit its sizes."""
    names = [name for name in os.environ if name.startswith(("SLURM_", "SLURMD_")) and name != "SLURM_CONF"]
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _executor(store: Store, options: SlurmOptions, threads: int, at_once: int) -> "submitit.SlurmExecutor":
    try:
        import submitit
    except ImportError:
        raise HSBError("Slurm sweeps need submitit: install this package with its `slurm` extra.") from None
    if not shutil.which("sbatch"):
        raise HSBError("There is no sbatch on this machine: run from a login node, or sweep locally.")
    env = thread_limits(threads) | {"HSB_HOME": str(store.home), "HSB_DATA": str(data_folder())}
    executor = submitit.SlurmExecutor(store.home / "slurm", max_num_timeout=MAX_REQUEUES)
    executor.update_parameters(
        **options.model_dump(include={"partition", "account", "qos", "constraint", "time"}),
        job_name="hsb",
        wckey=None,  # some clusters refuse submitit's
        mem=options.memory,
        gres=f"gpu:{options.gpus}" if options.gpu_count else None,
        cpus_per_task=threads * max(1, options.gpu_count),
        array_parallelism=at_once,
        signal_delay_s=30,
        additional_parameters={name.lstrip("-").replace("-", "_"): x or True for name, x in options.sbatch.items()},
        setup=[f"export {name}={shlex.quote(value)}" for name, value in env.items()],
    )
    return executor


def _queued() -> set[str]:
    """The jobs that Slurm still holds. This needs no accounting database."""
    deadline, query = time.monotonic() + SILENCE, ["squeue", "--me", "--array", "--noheader", "--format=%i"]
    while time.monotonic() < deadline:
        time.sleep(POLL)
        with suppress(subprocess.SubprocessError, OSError):
            return set(subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout.split())
    raise HSBError(
        f"squeue has failed for {SILENCE:.0f} s. Finished runs are stored: run the sweep again when it answers."
    )


def _errors(job: "submitit.Job[dict[str, str]]", runs: Task, store: Store, overdue: bool) -> Errors | None:
    """What failed in a job that has left the queue. None while its files may still appear."""
    for folder in (job.paths.folder, store.folder):
        with suppress(OSError):
            list(folder.iterdir())  # makes a network file system look again
    errors: Errors = {}
    reason = f"Slurm job {job.job_id} was cancelled or killed (see {job.paths.stderr}): run the sweep again to resume."
    if job.paths.result_pickle.exists():
        reason = (
            f"Slurm job {job.job_id} ended, but its result is not in {store.folder}: use a folder that nodes share."
        )
        try:
            errors = {name: HSBError(text) for name, text in job.result().items()}
        except Exception as error:  # submitit's several kinds, each with the remote traceback
            return failed(runs, HSBError(f"Slurm job {job.job_id} failed (see {job.paths.stderr}): {cause(error)}"))
    missing = [run for run in runs if run.spec.name not in errors and not run.load(store)]
    return errors | failed(missing, HSBError(reason)) if overdue or not missing else None


def execute(
    tasks: list[Task], store: Store, device: str, options: SlurmOptions, threads: int, workers: int | None
) -> Generator[tuple[Task, Errors], None, None]:
    """Yield the runs of each job with their errors as it leaves the queue. An interruption cancels the rest."""
    executor, size = _executor(store, options, threads, workers or MAX_ARRAY), max(1, options.gpu_count)
    bundles = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    running: dict[str, tuple[submitit.Job[dict[str, str]], Task]] = {}
    left_at: dict[str, float] = {}
    try:
        for start in range(0, len(bundles), MAX_ARRAY):
            part = bundles[start : start + MAX_ARRAY]
            try:
                with _outside_any_allocation(), executor.batch():
                    jobs = [executor.submit(_Job(), bundle, store, device, threads) for bundle in part]
            except RuntimeError as error:
                raise HSBError(f"Slurm refused the jobs ({' '.join(str(error).split())}): check its options.") from None
            for job, bundle in zip(jobs, part, strict=True):
                running[job.job_id] = job, [run for task in bundle for run in task]
            say(f"Submitted Slurm job {jobs[0].job_id.split('_')[0]}; its logs go to {store.home / 'slurm'}.")
        while running:
            for job_id in running.keys() - _queued():
                overdue = time.monotonic() - left_at.setdefault(job_id, time.monotonic()) > FILE_DELAY
                if (errors := _errors(*running[job_id], store, overdue)) is not None:
                    yield running.pop(job_id)[1], errors
    finally:
        if running:
            subprocess.run(["scancel", *running])
