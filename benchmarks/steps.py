"""Milliseconds a training step: textbook, careful and ours, in turns, beside the matrix-product ceiling."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from statistics import median

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import contenders
from hsb_core.experiments.slab_runs import SlabSpec
from hsb_core.experiments.specs import Spec
from hsb_core.training.hardware import Hardware

ROUNDS = 7


def _seconds(steps: Iterator[object], count: int, hardware: Hardware) -> float:
    """For one step, as the mean of `count` after as many untimed ones."""
    times = []
    for _ in range(2):
        deque(islice(steps, count), maxlen=0)
        if hardware.device.type != "cpu":
            torch.accelerator.synchronize()
        times.append(time.perf_counter())
    return (times[1] - times[0]) / count


def ceiling(hardware: Hardware) -> float:
    """FLOP/s of a large matrix product in our precision: the best of several."""
    n = 8192 if hardware.device.type == "cuda" else 2048
    a = torch.randn(n, n, device=hardware.device, dtype=torch.bfloat16 if hardware.precision == "bf16" else None)
    return 2 * n**3 / min(_seconds(iter(lambda: a @ a is None, True), 2, hardware) for _ in range(ROUNDS))


def _flops(spec: Spec | SlabSpec) -> int:
    with FlopCounterMode(display=False) as counter:
        contenders.plain_model(spec)(contenders.tensors(spec)[0][:2]).sum().backward()
    return counter.get_total_flops() * spec.recipe.batch_size // 2


def _row(title: str, spec: Spec | SlabSpec, hardware: Hardware) -> list[str]:
    gpu, flops = hardware.device.type == "cuda", _flops(spec)
    count, stacked = 200 if gpu else min(200, max(1, round(5e10 / flops))), 1
    if isinstance(spec, SlabSpec):
        stacked = 64 if gpu else 1
        our_steps = contenders.our_stack(spec, hardware, stacked, count)
    else:
        our_steps = contenders.ours(spec, hardware)
    loops = [contenders.textbook(spec, hardware), contenders.careful(spec, hardware), our_steps]
    rounds: list[list[float]] = [[], [], []]
    for _ in range(ROUNDS):
        for steps, times in zip(loops, rounds, strict=True):
            with hardware.session() if steps is our_steps else nullcontext():
                times.append(_seconds(steps, count, hardware))
    textbook, careful, ours = map(median, rounds)
    ours /= stacked
    speeds = [f"{textbook / ours:.2f}×", f"{careful / ours:.2f}×", f"{100 * flops / ours / ceiling(hardware):.0f}%"]
    return [
        title,
        *(f"{1000 * t:,.{0 if t > 0.1 else 1 if t > 0.01 else 2}f}" for t in (textbook, careful, ours)),
        *speeds,
    ]


def rows(hardware: Hardware) -> Iterator[list[str]]:
    yield ["Work", "Textbook, ms", "Careful, ms", "Ours, ms", "Against textbook", "Against careful", "Of the ceiling"]
    for model, title in (("resnet18", "ResNet-18"), ("resnet18-imagenet-stem", "ImageNet stem"), ("mlp", "MLP")):
        for profile in ("quick", "standard", "paper"):
            sample = {"data": "sample", "train_per_class": 4096}  # whole batches, and no download
            yield _row(f"{title}, `{profile}`", Spec.make("mnist-cifar", model, profile, 0, sample), hardware)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a sweep, which has one run on each core
    for profile in ("quick", "paper"):
        how = "a model of 64 at once" if hardware.device.type == "cuda" else "one thread"
        yield _row(f"Slabs, `{profile}`, {how}", SlabSpec.make("lms5", profile), hardware)
    torch.set_num_threads(threads)
