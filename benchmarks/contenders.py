"""Three ways to take training steps on the same work. Each is an endless iterator, a step an item."""

import itertools
from collections.abc import Iterator
from contextlib import nullcontext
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
from hsb_core.data.slabs import draw
from hsb_core.experiments.slab_runs import SlabSpec
from hsb_core.experiments.specs import Spec
from hsb_core.spec import stream
from hsb_core.training import loop, models, slabs
from hsb_core.training.cpu import kernels
from hsb_core.training.hardware import Hardware

Steps = Iterator[object]


def plain_model(spec: Spec | SlabSpec) -> nn.Module:
    """The same architecture from stock parts."""
    width = spec.setting("width")
    if isinstance(spec, SlabSpec):
        layers = [nn.Linear(spec.recipe.d, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()]
        return nn.Sequential(*layers, nn.Linear(width, 2))
    if spec.model == "mlp":
        return models.mlp(4 * 32 * 32, 4, width)
    size, stride, pool = (3, 1, []) if spec.model == "resnet18" else (7, 2, [nn.MaxPool2d(3, 2, 1)])
    layers = [nn.Conv2d(4, width, size, stride, size // 2, bias=False), nn.BatchNorm2d(width), nn.ReLU(True), *pool]
    layers += [BasicBlock(width, width), BasicBlock(width, width)]
    for w in (width, 2 * width, 4 * width):
        down = nn.Sequential(nn.Conv2d(w, 2 * w, 1, 2, bias=False), nn.BatchNorm2d(2 * w))
        layers += [BasicBlock(w, 2 * w, 2, down), BasicBlock(2 * w, 2 * w)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8 * width, 4))


def tensors(spec: Spec | SlabSpec) -> tuple[Tensor, Tensor]:
    if isinstance(spec, SlabSpec):
        data = draw(spec.recipe, spec.recipe.n, 0, "train")
        return torch.tensor(data.x), torch.tensor(data.y > 0).long()
    train = Builder(spec.coupling, spec.recipe, 0).train()
    return (torch.tensor(train.images) / 255 - 0.5) / 0.25, torch.tensor(train.labels)


class Pictures(Dataset[tuple[Tensor, int]]):
    """As torchvision's datasets work: a PIL image and its transforms for every example."""

    def __init__(self, spec: Spec) -> None:
        train = Builder(spec.coupling, spec.recipe, 0).train()
        self.images, self.labels = train.images, train.labels
        self.to_tensor, self.normalise = transforms.ToTensor(), transforms.Normalize([0.5] * 4, [0.25] * 4)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        parts = [self.to_tensor(to_picture(part)) for part in np.split(self.images[index], [1])]
        return self.normalise(torch.cat(parts)), int(self.labels[index])


def _sgd(spec: Spec | SlabSpec, model: nn.Module, **options: Any) -> torch.optim.SGD:
    rates = {name: spec.setting(name) for name in ("lr", "momentum", "weight_decay")}
    return torch.optim.SGD(model.parameters(), **rates, **options)


def textbook(spec: Spec | SlabSpec, hardware: Hardware) -> Steps:
    device, workers = hardware.device, 4 * (hardware.device.type == "cuda")
    model = plain_model(spec).to(device)
    optimiser = _sgd(spec, model)
    data: Dataset[Any] = Pictures(spec) if isinstance(spec, Spec) else TensorDataset(*tensors(spec))
    options: dict[str, Any] = {"num_workers": workers, "persistent_workers": workers > 0}
    loader = DataLoader(data, spec.recipe.batch_size, shuffle=True, drop_last=True, **options)
    for x, y in itertools.chain.from_iterable(itertools.repeat(loader)):
        optimiser.zero_grad()
        loss = F.cross_entropy(model(x.to(device)), y.to(device))
        loss.backward()
        optimiser.step()
        yield loss.item()


def careful(spec: Spec | SlabSpec, hardware: Hardware) -> Steps:
    device, size = hardware.device, spec.recipe.batch_size
    model: Any = plain_model(spec).to(device)
    x, y = (tensor.to(device) for tensor in tensors(spec))
    if isinstance(spec, Spec) and spec.model != "mlp":
        model, x = model.to(memory_format=torch.channels_last), x.contiguous(memory_format=torch.channels_last)
    optimiser = _sgd(spec, model, fused=True)
    forward = torch.compile(model) if device.type == "cuda" else model
    while True:
        for rows in torch.randperm(len(y), device=device)[: len(y) // size * size].split(size):
            optimiser.zero_grad()
            with hardware.autocast():
                loss = F.cross_entropy(forward(x[rows]), y[rows])
            loss.backward()
            yield optimiser.step()


def ours(spec: Spec, hardware: Hardware) -> Steps:
    """The loop of `hsb.run`, without its twelve looks at the monitor set."""
    builder = Builder(spec.coupling, spec.recipe, 0)
    train = builder.train()
    network = models.build(spec.model, train.shape, 4, spec.recipe, stream(0))
    trainer = loop.Trainer(network, train, builder.monitor(), spec.recipe, 0, hardware)
    trainer.monitor_steps = trainer.monitor_steps[:0]
    with kernels.applied(network) if hardware.device.type == "cpu" else nullcontext():
        while True:
            yield from trainer.run_epoch()


def our_stack(spec: SlabSpec, hardware: Hardware, size: int, chunk: int) -> Steps:
    """The loop of a slab sweep, with `size` models at once. It does its work at every `chunk`-th item."""
    data = draw(spec.recipe, spec.recipe.n, 0, "train")
    stack = slabs.Stack(
        [slabs.Member(spec.recipe, data, slabs.initial_parameters(spec.recipe, k), k) for k in range(size)], hardware
    )
    for start in itertools.count(0, chunk):
        stack.advance(start, start + chunk)
        yield from range(chunk)
