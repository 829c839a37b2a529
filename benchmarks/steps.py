"""Milliseconds a training step: textbook, careful and ours, in turns, beside the matrix-product ceiling."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from statistics import median
from typing import Any
from unittest.mock import patch

import loky
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import contenders
from benchmarks.contenders import Timer, timer
from hsb_core.runs.images import ImageSpec
from hsb_core.settings import METHODS
from hsb_core.slabs.runs import SlabSpec
from hsb_core.training import devices
from hsb_core.training.cpu import kernels, threads, winograd
from hsb_core.training.hardware import Hardware

ROUNDS, GPU_STEPS = 5, 40
SAMPLE = {"data": "sample", "train_per_class": 4096}  # whole batches, and no download
TITLES = {"resnet18": "ResNet-18", "resnet18-imagenet-stem": "ImageNet stem", "mlp": "MLP"}
PLAIN_LAYERS = {kind: kernel for kind, kernel in kernels.KERNELS.items() if kind.__module__.startswith("torch.")}
WITHOUT: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "the wide batch norm": partial(patch.object, kernels, "KERNELS", PLAIN_LAYERS),
    "Winograd": partial(patch.object, winograd, "pays", lambda *_: False),
    "`mallopt`": partial(patch.object, kernels, "reusing_memory", nullcontext),
    "helper threads": partial(patch.object, threads, "count", lambda: 1),
}


def _in_turns(timers: Sequence[Timer], count: int) -> list[float]:
    rounds = [[seconds(count) for seconds in timers] for _ in range(ROUNDS)]
    return [median(times) for times in zip(*rounds, strict=True)]


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds > 0.1 else 1 if seconds > 0.01 else 2}f}"


def ceiling(hardware: Hardware) -> float:
    """FLOP/s of a large matrix product in our precision: the best of several."""
    n = 8192 if hardware.device.type == "cuda" else 2048
    a = torch.randn(n, n, device=hardware.device, dtype=torch.bfloat16 if hardware.precision == "bf16" else None)
    return 2 * n**3 / min(timer(iter(lambda: a @ a is None, True), hardware)(2) for _ in range(ROUNDS))


def _flops(spec: ImageSpec | SlabSpec) -> int:
    with FlopCounterMode(display=False) as counter:
        contenders.plain_model(spec)(contenders.tensors(spec)[0][:2]).sum().backward()
    return counter.get_total_flops() * spec.recipe.batch_size // 2


def _row(title: str, spec: ImageSpec | SlabSpec, ours: Timer, hardware: Hardware) -> list[str]:
    flops = _flops(spec)
    count = GPU_STEPS if hardware.device.type == "cuda" else min(200, max(1, round(3e10 / flops)))
    others = [timer(loop(spec, hardware), hardware) for loop in (contenders.textbook, contenders.careful)]
    *theirs, our_time = times = _in_turns([*others, ours], count)
    share = f"{100 * flops / our_time / ceiling(hardware):.0f}%"
    return [title, *map(_ms, times), *(f"{time / our_time:.2f}×" for time in theirs), share]


def rows(hardware: Hardware) -> Iterator[list[str]]:
    yield ["Work", "Textbook, ms", "Careful, ms", "Ours, ms", "Against textbook", "Against careful", "Of the ceiling"]
    for model, title in TITLES.items():
        for profile in ("quick", "standard", "paper"):
            spec = ImageSpec.make("mnist-cifar", model, profile, 0, SAMPLE)
            yield _row(f"{title}, `{profile}`", spec, contenders.ours(spec, hardware), hardware)
    before = torch.get_num_threads()
    torch.set_num_threads(1)  # as in a sweep, which has one run on each core
    how, size = ("a model of 64 at once", 64) if hardware.device.type == "cuda" else ("one thread", 1)
    for profile in ("quick", "paper"):
        slabs = SlabSpec.make("lms5", profile)
        yield _row(f"Slabs, `{profile}`, {how}", slabs, contenders.our_stack(slabs, hardware, size), hardware)
    torch.set_num_threads(before)


def each_method(hardware: Hardware) -> Iterator[list[str]]:
    """The smallest networks, where a method's own work weighs the most."""
    choices = [*({"method": method} for method in METHODS), {"optimizer": "adamw"}, {"augment": "crop-flip"}]
    yield ["Work", "`erm`, ms", *(f"`{value}`" for choice in choices[1:] for value in choice.values())]
    for model, cpu_steps in (("resnet18", 4), ("mlp", 16)):
        count = GPU_STEPS if hardware.device.type == "cuda" else cpu_steps
        settings = {"train_per_class": 1024, "leak": 0.05}
        specs = [ImageSpec.make("mnist-cifar", model, overrides=settings | choice) for choice in choices]
        plain, *others = _in_turns([contenders.ours(spec, hardware) for spec in specs], count)
        yield [f"{TITLES[model]}, `quick`", _ms(plain), *(f"{time / plain:.2f}×" for time in others)]


def _step_without(name: str | None, model: str, profile: str, count: int) -> float:
    ours = contenders.ours(ImageSpec.make("mnist-cifar", model, profile, 0, SAMPLE), devices.choose("cpu"))
    with WITHOUT[name]() if name else nullcontext():
        return _in_turns([ours], count)[0]


def each_kernel() -> Iterator[list[str]]:
    """Our step with one of the CPU's measures taken away. Each has a new process, since `mallopt` leaves traces."""
    yield ["Work", "Ours, ms", *(f"Without {name}" for name in WITHOUT)]
    for work in (("resnet18", "quick", 4), ("resnet18", "standard", 2), ("resnet18-imagenet-stem", "paper", 2)):
        times = []
        for name in (None, *WITHOUT):
            with loky.ProcessPoolExecutor(1) as process:
                times.append(process.submit(_step_without, name, *work).result())
        yield [f"{TITLES[work[0]]}, `{work[1]}`", _ms(times[0]), *(f"{time / times[0]:.2f}×" for time in times[1:])]
