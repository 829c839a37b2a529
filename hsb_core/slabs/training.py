"""Trains slab networks as a stack: one model on a CPU core, many in one batched product on a GPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from hsb_core.settings import stream
from hsb_core.slabs.data import SlabData
from hsb_core.slabs.metrics import accuracy
from hsb_core.slabs.recipe import SlabRecipe
from hsb_core.training.hardware import Hardware
from hsb_core.training.network import Arrays, as_arrays
from hsb_core.training.step import Step

ACTIVATIONS = {"relu": torch.relu_, "tanh": torch.tanh_, "sigmoid": torch.sigmoid_}
DERIVATIVES: dict[
    str, Callable[[Tensor, Tensor], Tensor]
] = {  # (gradient of the output, the output) -> gradient of the input
    "relu": lambda grad, out: torch.ops.aten.threshold_backward.default(grad, out, 0),
    "tanh": torch.ops.aten.tanh_backward.default,
    "sigmoid": torch.ops.aten.sigmoid_backward.default,
}
CONVERGED, IN_A_ROW = 99.5, 3  # training accuracy, at this many checks
CHUNK = 1000  # steps whose batches are drawn at once


def forward(parameters: list[Tensor], x: Tensor, activation: str) -> tuple[list[Tensor], Tensor]:
    """Each layer's input [model, row, in], and the logit of +1 less that of −1, as [model, 1, row].

    The parameters are weights [model, in, out] and biases [model, 1, out], in turn.
    """
    *hidden, weight, bias = parameters
    inputs = [x]
    for index in range(0, len(hidden), 2):
        inputs.append(ACTIVATIONS[activation](torch.baddbmm(hidden[index + 1], inputs[-1], hidden[index])))
    return inputs, torch.baddbmm(bias.diff(), weight.diff().mT, inputs[-1].mT)


def gradients(parameters: list[Tensor], x: Tensor, y: Tensor, activation: str) -> list[Tensor]:
    """Of each model's mean cross-entropy, for `y` [model, 1, row] of 0 and 1.

    They are written out because these networks are so small that autograd would take a third of the step.
    """
    inputs, margin = forward(parameters, x, activation)
    error = (margin.float().sigmoid_() - y).div_(x.shape[1]).to(x.dtype)
    last = [torch.bmm(error, inputs[-1]).mT, error.sum(2, keepdim=True)]
    found = [torch.cat([-of_plus, of_plus], 2) for of_plus in last]
    grad = error.mT * parameters[-2].diff().mT
    for layer in reversed(range(len(inputs) - 1)):
        grad = DERIVATIVES[activation](grad, inputs[layer + 1])
        found[:0] = [torch.bmm(inputs[layer].mT, grad), grad.sum(1, keepdim=True)]
        if layer:
            grad = torch.bmm(grad, parameters[2 * layer].mT)
    return found


def initial_parameters(recipe: SlabRecipe, seed: int) -> list[Tensor]:
    """nn.Linear's default: uniform within ±1/√inputs."""
    rng, sizes = stream(seed, "slab weights"), [recipe.d, *[recipe.width] * recipe.depth, 2]
    shapes = [(inputs, rows, outputs) for inputs, outputs in pairwise(sizes) for rows in (inputs, 1)]
    return [
        torch.tensor(rng.uniform(-1, 1, (1, *shape)) / inputs**0.5, dtype=torch.float32) for inputs, *shape in shapes
    ]


def batches(n: int, batch_size: int, seed: int, start: int, stop: int) -> np.ndarray:
    """The rows of steps `start` to `stop`: one shuffle of the data after another, cut into full batches."""
    first, last = start * batch_size, stop * batch_size
    epochs = [stream(seed, "slab order", epoch).permutation(n) for epoch in range(first // n, (last - 1) // n + 1)]
    return np.concatenate(epochs)[first % n :][: last - first].reshape(-1, batch_size)


def is_check(step: int) -> bool:
    return step % (1000 if step <= 5000 else 5000) == 0


@dataclass(eq=False)
class Member:
    """One run of a stack."""

    recipe: SlabRecipe
    data: SlabData
    parameters: list[Tensor]
    order_seed: int
    velocities: list[Tensor] = field(default_factory=list)
    checks: dict[int, float] = field(default_factory=dict)  # step -> training accuracy
    step: int = 0

    def state(self) -> Arrays:
        tensors = {f"tensor/{i}": tensor for i, tensor in enumerate([*self.parameters, *self.velocities])}
        return as_arrays(tensors) | {"step": np.array(self.step), "checks": np.array([*self.checks.items()])}

    def resume(self, saved: Arrays) -> None:
        count = len(self.parameters)
        tensors = [torch.tensor(saved[f"tensor/{i}"]) for i in range(2 * count)]
        self.parameters, self.velocities, self.step = tensors[:count], tensors[count:], int(saved["step"])
        self.checks = {int(step): value for step, value in saved["checks"].tolist()}

    @property
    def finite(self) -> bool:
        return all(bool(p.isfinite().all()) for p in self.parameters)

    @property
    def converged(self) -> bool:
        last = [value for step, value in self.checks.items() if is_check(step)][-IN_A_ROW:]
        return len(last) == IN_A_ROW and min(last) > CONVERGED

    def predict(self, x: np.ndarray) -> np.ndarray:
        device = self.parameters[0].device
        parts = torch.from_numpy(x).to(device).split(2048 if device.type == "cpu" else 1 << 17)
        margins = [forward(self.parameters, part[None], self.recipe.activation)[1].view(-1) for part in parts]
        return np.where(torch.cat(margins).cpu().numpy() > 0, 1, -1)


class Stack:
    """Members with one `stack_key`, trained in step. They share nothing but the kernels' launches."""

    def __init__(self, members: list[Member], hardware: Hardware) -> None:
        self.members, self.device, self.recipe = members, hardware.device, members[0].recipe
        self.dtype = torch.bfloat16 if hardware.precision == "bf16" else torch.float32
        self.x = torch.cat([torch.from_numpy(m.data.x).to(self.device) for m in members])
        self.y = torch.cat([torch.from_numpy(m.data.y > 0).to(self.device) for m in members]).float()
        self.offsets = np.cumsum([0, *(m.recipe.n for m in members)])
        layers = zip(*(m.parameters for m in members), strict=True)
        self.parameters = [torch.cat(layer).to(self.device) for layer in layers]
        self.step = Step(self.parameters, self.recipe, hardware.graphs)
        for i, member in enumerate(members):  # members keep views, so that a smaller stack can carry on
            for velocity, earlier in zip(self.step.slots["velocity"], member.velocities, strict=False):
                velocity[i : i + 1] = earlier
            member.parameters = [p[i : i + 1] for p in self.parameters]
            member.velocities = [v[i : i + 1] for v in self.step.slots["velocity"]]

    def gradients(self, rows: Tensor) -> list[Tensor]:
        """`rows` is [model, batch]. The parameters stay in fp32, whatever the precision of the products."""
        x = self.x.index_select(0, rows.view(-1)).view(*rows.shape, -1)
        y = self.y[rows][:, None]
        found = gradients([p.to(self.dtype) for p in self.parameters], x.to(self.dtype), y, self.recipe.activation)
        return [gradient.float() for gradient in found]

    def advance(self, steps: int) -> None:
        size = self.recipe.batch_size
        rows = [batches(m.recipe.n, size, m.order_seed, m.step, m.step + steps) for m in self.members]
        for step_rows in torch.from_numpy(np.stack(rows, 1) + self.offsets[:-1, None]).to(self.device):
            self.step(self.gradients, step_rows)
        for member in self.members:
            member.step += steps


def train(members: list[Member], hardware: Hardware, paused: Callable[[list[Member]], object]) -> Iterator[Member]:
    """Yield each member as it converges, diverges or reaches its cap. Now and then `paused` gets those that go on."""
    stack = Stack(members, hardware)
    while members:
        if len(members) < len(stack.members):
            stack = Stack(members, hardware)
        stack.advance(min(min(CHUNK - m.step % CHUNK, m.recipe.max_steps - m.step) for m in members))
        checked = [m for m in members if is_check(m.step) or m.step == m.recipe.max_steps]
        for member in checked:
            member.checks[member.step] = accuracy(member.predict, member.data.x, member.data.y)
        done = [m for m in checked if m.converged or m.step == m.recipe.max_steps or not m.finite]
        members = [m for m in members if m not in done]
        yield from done
        paused(members)
