"""Trains slab networks as a stack: one model on a CPU core, many in one batched product on a GPU."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hsb_core.data.slab_recipe import SlabRecipe
from hsb_core.data.slabs import SlabData
from hsb_core.metrics.randomized import accuracy
from hsb_core.spec import stream
from hsb_core.training.hardware import Hardware
from hsb_core.training.step import Step

ACTIVATIONS = {"relu": torch.relu_, "tanh": torch.tanh_, "sigmoid": torch.sigmoid_}
CONVERGED, IN_A_ROW = 99.5, 3  # training accuracy, at this many checks
CHUNK = 1000  # steps whose batches are drawn at once


def logits(parameters: list[Tensor], x: Tensor, activation: str) -> Tensor:
    """x [model, row, d] through weights [model, in, out] and biases [model, 1, out], which alternate."""
    for index in range(0, len(parameters), 2):
        x = torch.baddbmm(parameters[index + 1], ACTIVATIONS[activation](x) if index else x, parameters[index])
    return x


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

    @property
    def finite(self) -> bool:
        return all(bool(p.isfinite().all()) for p in self.parameters)

    @property
    def converged(self) -> bool:
        last = [value for step, value in self.checks.items() if is_check(step)][-IN_A_ROW:]
        return len(last) == IN_A_ROW and min(last) > CONVERGED

    @torch.no_grad()
    def predict(self, x: np.ndarray) -> np.ndarray:
        device = self.parameters[0].device
        parts = torch.from_numpy(x).to(device).split(2048 if device.type == "cpu" else 1 << 17)
        labels = torch.cat([logits(self.parameters, part[None], self.recipe.activation)[0].argmax(1) for part in parts])
        return 2 * labels.cpu().numpy() - 1


class Stack:
    """Members with one `stack_key`, trained in step. They share nothing but the kernels' launches."""

    def __init__(self, members: list[Member], hardware: Hardware) -> None:
        self.members, self.device, self.recipe = members, hardware.device, members[0].recipe
        self.x = torch.cat([torch.from_numpy(m.data.x).to(self.device) for m in members])
        self.y = torch.cat([torch.from_numpy(m.data.y > 0).to(self.device) for m in members]).long()
        self.offsets = np.cumsum([0, *(m.recipe.n for m in members)])
        layers = zip(*(m.parameters for m in members), strict=True)
        self.parameters = [torch.cat(layer).to(self.device).requires_grad_() for layer in layers]
        rates = {name: getattr(self.recipe, name) for name in ("lr", "momentum", "weight_decay")}
        self.step = Step(self.loss, self.parameters, hardware, graph=hardware.graphs, **rates)
        for i, member in enumerate(members):  # members keep views, so that a smaller stack can carry on
            for velocity, earlier in zip(self.step.velocities, member.velocities, strict=False):
                velocity[i : i + 1] = earlier
            member.parameters = [p.detach()[i : i + 1] for p in self.parameters]
            member.velocities = [v[i : i + 1] for v in self.step.velocities]

    def loss(self, rows: Tensor) -> Tensor:
        """The sum over models of each one's mean loss, so each gets its own gradient. `rows` is [model, batch]."""
        flat = rows.view(-1)
        outputs = logits(self.parameters, self.x.index_select(0, flat).view(*rows.shape, -1), self.recipe.activation)
        return F.cross_entropy(outputs.view(-1, 2).float(), self.y[flat], reduction="sum") / rows.shape[1]

    def advance(self, start: int, stop: int) -> None:
        size = self.recipe.batch_size
        rows = [batches(m.recipe.n, size, m.order_seed, start, stop) for m in self.members]
        for step_rows in torch.from_numpy(np.stack(rows, 1) + self.offsets[:-1, None]).to(self.device):
            self.step(step_rows)


def train(members: list[Member], hardware: Hardware, progress: Callable[[int], object]) -> Iterator[Member]:
    """Yield each member as it converges, diverges or reaches its cap. `progress` gets the steps just taken."""
    stack, step = Stack(members, hardware), 0
    while members:
        if len(members) < len(stack.members):
            stack = Stack(members, hardware)
        stop = min(step - step % CHUNK + CHUNK, *(m.recipe.max_steps for m in members))
        stack.advance(step, stop)
        progress(stop - step)
        step = stop
        for member in members:
            if is_check(step) or step == member.recipe.max_steps:
                member.checks[step] = accuracy(member.predict, member.data.x, member.data.y)
        done = [m for m in members if step in m.checks and (m.converged or step == m.recipe.max_steps or not m.finite)]
        members = [m for m in members if m not in done]
        yield from done
