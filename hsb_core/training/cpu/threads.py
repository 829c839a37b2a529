"""Shares work among the CPU's cores so that a busy machine neither stalls it nor changes its result.

PyTorch's own threads spin until all have finished each kernel, so one other process can slow them many times over.
Here every kernel runs on one thread. Work is cut into parts by its size alone, sleeping helpers are offered the parts,
and the caller does any part that no helper has begun. Which thread does a part has no effect on the result.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from queue import SimpleQueue

import loky
import psutil
import torch
from threadpoolctl import threadpool_limits

PART_FLOPS = 20e6  # the least work that repays waking a helper
MOST_PARTS = 16

_offers: "ContextVar[SimpleQueue[Task | None] | None]" = ContextVar("offers", default=None)
IS_PART = ContextVar("IS_PART", default=False)  # set by work that is one of many already, and is not cut again


class Task[Value]:
    """A call, made by the first thread that gets to it. Helpers record no gradients."""

    def __init__(self, call: Callable[[], Value], offer: bool = True) -> None:
        self.call, self.begun, self.ended = call, threading.Lock(), threading.Lock()
        self.error: BaseException | None = None
        self.ended.acquire()
        if offer and (offers := _offers.get()):
            offers.put(self)

    def attempt(self) -> None:
        if self.begun.acquire(blocking=False):
            try:
                self.value = self.call()
            except Exception as error:
                self.error = error
            finally:
                del self.call  # and the tensors that it holds
                self.ended.release()


def finish[Value](tasks: list[Task[Value]]) -> list[Value]:
    """Do the tasks that are still free, from the last, and wait for the others."""
    for task in reversed(tasks):
        task.attempt()
    for task in tasks:
        task.ended.acquire()
        if task.error:
            raise task.error
    return [task.value for task in tasks]


def share[Item, Value](function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """`function` of each item, in order."""
    *offered, kept = [partial(function, item) for item in items]
    if not offered or not _offers.get():
        return [call() for call in (*offered, kept)]
    return finish([*map(Task, offered), Task(kept, offer=False)])


def parts(flops: float) -> int:
    """How many parts this much arithmetic is cut into: a power of two. Larger work also gets larger parts."""
    count = 1
    while not IS_PART.get() and count < MOST_PARTS and flops >= 2 * count**2 * PART_FLOPS:
        count *= 2
    return count


def users_count() -> int | None:
    """PyTorch's number of threads if it is the user's, and not the default of one a core."""
    cores = (psutil.cpu_count(logical=False), psutil.cpu_count(), loky.cpu_count(only_physical_cores=True))
    in_environment = any(map(os.environ.get, ("OMP_NUM_THREADS", "MKL_NUM_THREADS")))
    return torch.get_num_threads() if in_environment or torch.get_num_threads() not in cores else None


def count() -> int:
    """The user's number of threads, or one for each core that the affinity and a container's quota allow."""
    return users_count() or min(torch.get_num_threads(), loky.cpu_count())


def _help(offers: "SimpleQueue[Task | None]") -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for task in iter(offers.get, None):
        task.attempt()


@contextmanager
def sharing() -> Iterator[None]:
    """Share work among `count()` threads for a while, and leave every library's setting as it was."""
    before, offers = torch.get_num_threads(), SimpleQueue[Task | None]()
    helpers = [threading.Thread(target=_help, args=[offers], daemon=True) for _ in range(count() - 1)]
    token = _offers.set(offers if helpers else None)
    torch.set_num_threads(1)
    for helper in helpers:
        helper.start()
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        _offers.reset(token)
        for _ in helpers:
            offers.put(None)
        for helper in helpers:
            helper.join()
        torch.set_num_threads(before)
