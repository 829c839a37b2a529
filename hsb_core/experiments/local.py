"""Runs a sweep's tasks in worker processes on this machine."""

import os
import signal
import threading
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait

import loky
import psutil

from hsb_core.environment import thread_limits
from hsb_core.experiments.jobs import Errors, Job, cause, work
from hsb_core.experiments.store import Store

WORKERS_PER_GPU = 2  # one prepares data and tests while the other trains
WORKER_MEMORY = 2.5e9


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        psutil.wait_procs([psutil.Process(parent)])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def devices(device: str, workers: int | None, threads: int | None) -> list[str]:
    """One device for each worker."""
    from hsb_core.training.hardware import Hardware, gpus

    chosen = Hardware.choose(device).device
    if chosen.type == "cpu":
        slots = ["cpu"] * max(1, loky.cpu_count() // (threads or 1))
    else:
        slots = (gpus() if str(chosen) == "cuda" else [str(chosen)]) * WORKERS_PER_GPU
    count = workers or min(len(slots), max(1, int(psutil.virtual_memory().total / WORKER_MEMORY)))
    return [slots[index % len(slots)] for index in range(count)]


def execute(
    tasks: list[list[Job]], store: Store, slots: list[str], threads: int | None, retrain: bool
) -> Generator[tuple[list[Job], Errors], None, None]:
    """Yield each task with its errors as it ends. Each worker has a pool of its own, so one's death costs one task."""
    slots, waiting = slots[: len(tasks)], tasks[::-1]
    env = thread_limits(threads or max(1, loky.cpu_count() // len(slots))) | {"HSB_QUIET": "1"}
    env["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # runs differ in size, which is no leak
    pools: dict[int, loky.ProcessPoolExecutor] = {}
    running: dict[Future[Errors], tuple[int, list[Job]]] = {}

    def start(slot: int) -> None:
        if waiting:
            if slot not in pools:
                pools[slot] = loky.ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=env)
            task = waiting.pop()
            running[pools[slot].submit(work, task, store, slots[slot], retrain)] = slot, task

    try:
        for slot in range(len(slots)):
            start(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, task = running.pop(future)
                if error := future.exception():
                    pools.pop(slot).shutdown(kill_workers=True)
                    yield task, {job.spec.name: cause(error) for job in task}
                else:
                    yield task, future.result()
                start(slot)
    finally:
        for pool in pools.values():
            pool.shutdown(kill_workers=bool(running))
