"""A sweep's unit of work: a run with its analyses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hsb_core.environment import say
from hsb_core.errors import HSBError
from hsb_core.runs.analyses import analyse, analysis_name
from hsb_core.runs.obtaining import obtain_together
from hsb_core.runs.spec import Result, Spec
from hsb_core.runs.store import Store

Errors = dict[str, BaseException]  # by the run's name


@dataclass(frozen=True)
class Job:
    spec: Spec[Any]
    varied: tuple[str, ...] = ()  # settings that get a column in the table
    analyses: tuple[str, ...] = ()

    def load(self, store: Store) -> Result | None:
        """The result, if it and its analyses are stored."""
        result = self.spec.find(store)
        return result if result and all(store.find(analysis_name(result, kind)) for kind in self.analyses) else None

    def lacks_weights(self, store: Store) -> bool:
        """Whether the result is stored, but an analysis is not, nor the weights to compute it from."""
        record = store.find(self.spec.name) if self.analyses and not self.load(store) else None
        return record is not None and not store.weights(record.meta["weights"]).exists()


Task = list[Job]  # runs that train at once


def tasks(jobs: Sequence[Job], stacked: bool) -> list[Task]:
    """One task a run or, on a GPU, as many runs of one stack as there is room for."""
    found, filling = [], dict[object, Task]()
    for job in jobs:
        key, room = job.spec.stack
        task = filling.get(key, []) if stacked else []
        if not task or room + sum(other.spec.stack[1] for other in task) > 1:
            task = filling[key] = []
            found.append(task)
        task.append(job)
    return found


def work(task: Task, store: Store, device: str, retrain: bool) -> Errors:
    """Do one task, and return the errors of runs that failed while the others went on."""
    if not retrain and (retrain := any(job.lacks_weights(store) for job in task)):
        say(f"Training {task[0].spec} again, since an analysis needs its weights.")
    outcomes = obtain_together([job.spec for job in task], store, device, retrain)
    for job in task:
        for kind in job.analyses:
            analyse(outcomes[job.spec.name], kind, device)
    return {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, HSBError)}


def failed(task: Task, error: BaseException) -> Errors:
    return {job.spec.name: error for job in task}
