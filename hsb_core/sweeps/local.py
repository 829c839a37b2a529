"""Runs a sweep's tasks in worker processes on this machine."""

import os
import shutil
import signal
import subprocess
import threading
import warnings
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait

import loky
import psutil

from hsb_core.environment import thread_limits
from hsb_core.errors import usable_memory
from hsb_core.runs.store import Store
from hsb_core.sweeps.jobs import Errors, Task, failed, work

WORKERS_PER_GPU = 2  # one prepares data and tests while the other trains
WORKER_MEMORY = 2.5e9

Worker = tuple[str, dict[str, str]]  # its device, and its environment


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        psutil.wait_procs([psutil.Process(parent)])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _chosen_kind(device: str) -> str:
    from hsb_core.training import devices

    return devices.choose(device).device.type


def _cuda_count() -> int:
    import torch

    with warnings.catch_warnings(action="ignore"):  # of an old driver, which the probe will report
        return torch.cuda.device_count()


def _gpus(device: str) -> list[str]:
    """The CUDA GPUs that work, as CUDA_VISIBLE_DEVICES names them. This process must not take one for itself."""
    if device in ("cpu", "mps") or not (count := _cuda_count()):
        return []
    with loky.ProcessPoolExecutor(1) as probe:
        if probe.submit(_chosen_kind, device).result() != "cuda":
            return []
    names = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count)))).split(",")[:count]
    return [names[int(device[5:])]] if ":" in device else names


def _exclusive() -> bool:
    """Whether a GPU here admits only one process."""
    query = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    return bool(shutil.which(query[0])) and "Exclusive" in subprocess.run(query, capture_output=True, text=True).stdout


def workers_for(device: str, count: int | None, threads: int | None, per_gpu: int = WORKERS_PER_GPU) -> list[Worker]:
    if gpus := _gpus(device):
        slots = [(device.partition(":")[0], {"CUDA_VISIBLE_DEVICES": gpu}) for gpu in gpus]
        count, slots = (min(count or len(gpus), len(gpus)), slots) if _exclusive() else (count, slots * per_gpu)
    elif device != "cpu" and (device == "mps" or not _cuda_count()) and _chosen_kind(device) == "mps":
        slots = [(device, {})] * per_gpu
    else:
        slots = [("cpu", {})] * max(1, loky.cpu_count() // (threads or 1))
    count = count or min(len(slots), max(1, int(usable_memory() / WORKER_MEMORY)))
    return [slots[index % len(slots)] for index in range(count)]


def execute(
    tasks: list[Task], store: Store, workers: list[Worker], threads: int | None, retrain: bool
) -> Generator[tuple[Task, Errors], None, None]:
    """Yield each task with its errors as it ends. Each worker has a pool of its own, so one's death costs one task."""
    workers, waiting = workers[: len(tasks)], tasks[::-1]
    env = thread_limits(threads or max(1, loky.cpu_count() // len(workers))) | {"HSB_QUIET": "1"}
    env["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"  # runs differ in size, which is no leak
    pools: dict[int, loky.ProcessPoolExecutor] = {}
    running: dict[Future[Errors], tuple[int, Task]] = {}

    def start(slot: int) -> None:
        device, its_env = workers[slot]
        if waiting:
            if slot not in pools:
                pools[slot] = loky.ProcessPoolExecutor(
                    1, initializer=_follow, initargs=(os.getpid(),), env=env | its_env
                )
            task = waiting.pop()
            running[pools[slot].submit(work, task, store, device, retrain)] = slot, task

    try:
        for slot in range(len(workers)):
            start(slot)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, task = running.pop(future)
                if error := future.exception():
                    pools.pop(slot).shutdown(kill_workers=True)
                yield task, failed(task, error) if error else future.result()
                start(slot)
    finally:
        for pool in pools.values():
            pool.shutdown(kill_workers=bool(running))
