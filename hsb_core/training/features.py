"""Reads a frozen network's activations."""

import math
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from hsb_core.data.imageset import ImageSet
from hsb_core.errors import HSBError, require_memory
from hsb_core.training.hardware import Hardware
from hsb_core.training.loop import forward
from hsb_core.training.models import Network

PROBE_FEATURES = 1024  # a feature map is average-pooled to the finest grid with at most this many values


def last_layer(network: Network, examples: ImageSet, hardware: Hardware) -> np.ndarray:
    """What enters the last linear layer that the network calls: [example, feature]."""
    calls: list[tuple[Tensor, Tensor]] = []
    parts: list[np.ndarray] = []
    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(lambda _, x, y: calls.append((x[0], y))))
        for logits in forward(network, examples, hardware):
            if not calls or calls[-1][1].shape != logits.shape:
                raise HSBError("DFR retrains a model's last nn.Linear, and this model does not end in one: add it.")
            parts.append(calls[-1][0].float().cpu().numpy())
            calls.clear()
            if len(parts) == 1:
                require_memory(3 * len(examples) * parts[0][0].nbytes, "DFR", "lower test_per_cell")
    return np.concatenate(parts)


def _pooled(x: Tensor) -> np.ndarray:
    x = x.float().cpu()
    if x.ndim == 4:
        grid = max(1, math.isqrt(PROBE_FEATURES // x.shape[1]))
        x = F.adaptive_avg_pool2d(x, (min(grid, x.shape[2]), min(grid, x.shape[3])))
    return (x.mean(1) if x.ndim == 3 else x.flatten(1)).numpy().copy()


def stages(network: Network, examples: ImageSet, hardware: Hardware) -> dict[str, np.ndarray]:
    """The input, and the output of each top-level part of the model that has weights, but for the last."""
    parts: dict[str, list[np.ndarray]] = {"input": []}
    batch: dict[str, np.ndarray] = {}

    def keeper(name: str) -> Callable[[nn.Module, object, object], None]:
        return lambda _, __, output: batch.update({name: _pooled(output)} if isinstance(output, Tensor) else {})

    with ExitStack() as hooks:
        hooks.enter_context(network.body.register_forward_pre_hook(lambda _, x: batch.update(input=_pooled(x[0]))))
        for name, stage in [(n, m) for n, m in network.body.named_children() if list(m.parameters())][:-1]:
            hooks.enter_context(stage.register_forward_hook(keeper(name)))
        for _ in forward(network, examples, hardware):
            for name, features in batch.items():
                parts.setdefault(name, []).append(features)
    return {name: np.concatenate(features) for name, features in parts.items()}
