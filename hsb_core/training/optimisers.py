"""SGD and AdamW through torch's functional forms, which spare the seconds that torch.optim spends on imports.

Their state starts as zeros, which give the same first step as lazy buffers, and exist before any graph is captured.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd


class Rates(Protocol):
    lr: float
    momentum: float
    weight_decay: float


class Optimiser(NamedTuple):
    slots: dict[str, Callable[[Tensor], Tensor]]  # how to start each tensor that it keeps for a parameter
    update: Callable[..., None]  # (rates, lr, parameters, gradients, *slots)


def _sgd(rates: Rates, lr: float, parameters: list[Tensor], gradients: list[Tensor], velocities: list) -> None:
    sgd(
        parameters,
        gradients,
        velocities,
        fused=not parameters[0].is_mps,
        lr=lr,
        momentum=rates.momentum,
        weight_decay=rates.weight_decay,
        dampening=0.0,
        nesterov=False,
        maximize=False,
    )


def _adamw(rates: Rates, lr: float, parameters: list[Tensor], gradients: list[Tensor], *slots: list[Tensor]) -> None:
    means, squares, steps = slots
    adamw(
        parameters,
        gradients,
        means,
        squares,
        [],
        steps,
        fused=True,
        lr=lr,
        beta1=rates.momentum,
        beta2=0.999,
        eps=1e-8,
        weight_decay=rates.weight_decay,
        amsgrad=False,
        maximize=False,
    )


def _counter(parameter: Tensor) -> Tensor:
    return torch.zeros((), device=parameter.device)


OPTIMISERS = {
    "sgd": Optimiser({"velocity": torch.zeros_like}, _sgd),
    "adamw": Optimiser({"mean": torch.zeros_like, "square": torch.zeros_like, "steps": _counter}, _adamw),
}
