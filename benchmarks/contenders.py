"""Three ways to take training steps on the same work."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import transforms
from torchvision.models.resnet import BasicBlock

from hsb_core.data.builder import Builder
from hsb_core.data.levels import to_picture
from hsb_core.runs.images import ImageSpec
from hsb_core.settings import stream
from hsb_core.slabs import training as slabs
from hsb_core.slabs.data import draw
from hsb_core.slabs.runs import SlabSpec
from hsb_core.training import loop, models, remedies
from hsb_core.training.hardware import Hardware

Steps = Iterator[object]  # endless, with a step for each item
Timer = Callable[[int], float]  # the seconds of one step, as the mean of that many after as many untimed ones


def now(hardware: Hardware) -> float:
    if hardware.device.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


def plain_model(spec: ImageSpec | SlabSpec) -> nn.Module:
    """The same architecture from stock parts."""
    width = spec.setting("width")
    if isinstance(spec, SlabSpec):
        layers = [nn.Linear(spec.recipe.d, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
        return nn.Sequential(*layers, nn.Linear(width, 2))
    if spec.model == "mlp":
        return models.mlp(4, 4, width)
    size, stride, pool = (3, 1, []) if spec.model == "resnet18" else (7, 2, [nn.MaxPool2d(3, 2, 1)])
    layers = [nn.Conv2d(4, width, size, stride, size // 2, bias=False), nn.BatchNorm2d(width), nn.ReLU(True), *pool]
    layers += [BasicBlock(width, width), BasicBlock(width, width)]
    for w in (width, 2 * width, 4 * width):
        down = nn.Sequential(nn.Conv2d(w, 2 * w, 1, 2, bias=False), nn.BatchNorm2d(2 * w))
        layers += [BasicBlock(w, 2 * w, 2, down), BasicBlock(2 * w, 2 * w)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8 * width, 4))


def tensors(spec: ImageSpec | SlabSpec) -> tuple[Tensor, Tensor]:
    if isinstance(spec, SlabSpec):
        data = draw(spec.recipe, spec.recipe.n, 0, "train")
        return torch.tensor(data.x), torch.tensor(data.y > 0).long()
    train = Builder(spec.coupling, spec.recipe, 0).train()
    return (torch.tensor(train.images) / 255 - 0.5) / 0.25, torch.tensor(train.labels)


class Pictures(Dataset[tuple[Tensor, int]]):
    """As torchvision's datasets work: a PIL image and its transforms for every example."""

    def __init__(self, spec: ImageSpec) -> None:
        train = Builder(spec.coupling, spec.recipe, 0).train()
        self.images, self.labels = train.images, train.labels
        self.to_tensor, self.normalise = transforms.ToTensor(), transforms.Normalize([0.5] * 4, [0.25] * 4)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        parts = [self.to_tensor(to_picture(part)) for part in np.split(self.images[index], [1])]
        return self.normalise(torch.cat(parts)), int(self.labels[index])


def _sgd(spec: ImageSpec | SlabSpec, model: nn.Module, **options: Any) -> torch.optim.SGD:
    rates = {name: spec.setting(name) for name in ("lr", "momentum", "weight_decay")}
    return torch.optim.SGD(model.parameters(), **rates, **options)


def textbook(spec: ImageSpec | SlabSpec, hardware: Hardware) -> Steps:
    device, workers = hardware.device, 4 * (hardware.device.type == "cuda")
    model = plain_model(spec).to(device)
    optimiser = _sgd(spec, model)
    data: Dataset[Any] = Pictures(spec) if isinstance(spec, ImageSpec) else TensorDataset(*tensors(spec))
    options: dict[str, Any] = {"num_workers": workers, "persistent_workers": workers > 0}
    loader = DataLoader(data, spec.recipe.batch_size, shuffle=True, drop_last=True, **options)
    for x, y in itertools.chain.from_iterable(itertools.repeat(loader)):
        optimiser.zero_grad()
        loss = F.cross_entropy(model(x.to(device)), y.to(device))
        loss.backward()
        optimiser.step()
        yield loss.item()


def careful(spec: ImageSpec | SlabSpec, hardware: Hardware) -> Steps:
    device, size = hardware.device, spec.recipe.batch_size
    model: Any = plain_model(spec).to(device)
    x, y = (tensor.to(device) for tensor in tensors(spec))
    if isinstance(spec, ImageSpec) and spec.model != "mlp":
        model, x = model.to(memory_format=torch.channels_last), x.contiguous(memory_format=torch.channels_last)
    optimiser = _sgd(spec, model, fused=True)
    forward = model
    if device.type == "cuda":
        torch.compiler.reset()  # past its limit of recompilations, Dynamo would leave later rows uncompiled
        torch.backends.cudnn.benchmark = True
        forward = torch.compile(model, mode="reduce-overhead")
    while True:
        for rows in torch.randperm(len(y), device=device)[: len(y) // size * size].split(size):
            optimiser.zero_grad()
            with hardware.autocast():
                loss = F.cross_entropy(forward(x[rows]), y[rows])
            loss.backward()
            yield optimiser.step()


def timer(steps: Steps, hardware: Hardware) -> Timer:
    def seconds(count: int) -> float:
        deque(itertools.islice(steps, count), maxlen=0)
        start = now(hardware)
        deque(itertools.islice(steps, count), maxlen=0)
        return (now(hardware) - start) / count

    return seconds


def ours(spec: ImageSpec, hardware: Hardware) -> Timer:
    """The loop of `hsb.run`, without its twelve looks at the monitor set."""
    train = spec.builder().train()
    network = models.build(spec.model, train.shape, len(spec.coupling.labels), spec.recipe, stream(0))
    mistakes = stream(0).random(len(train)) < 0.1 if spec.recipe.method == "jtt" else None  # any cost the same
    remedy = remedies.build(train, mistakes, stream(0))

    def seconds(count: int) -> float:
        times = []

        def progress(done: int, _: int) -> None:
            times.extend([now(hardware)] if done % count == 0 else [])
            if len(times) == 2:
                raise InterruptedError

        with hardware.session(network), suppress(InterruptedError):
            loop.train(network, train, spec.recipe, 0, hardware, progress=progress, remedy=remedy)
        return (times[1] - times[0]) / count

    return seconds


def our_stack(spec: SlabSpec, hardware: Hardware, size: int) -> Timer:
    """The loop of a slab sweep with `size` models at once, for each of them."""
    data = draw(spec.recipe, spec.recipe.n, 0, "train")
    members = [slabs.Member(spec.recipe, data, slabs.initial_parameters(spec.recipe, k), k) for k in range(size)]
    stack = slabs.Stack(members, hardware)

    def seconds(count: int) -> float:
        with hardware.session():
            stack.advance(count)
            start = now(hardware)
            stack.advance(count)
            return (now(hardware) - start) / count / size

    return seconds
