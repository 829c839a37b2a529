"""Reads a frozen network's activations."""

import math
import threading
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from hsb_core.data.imageset import ImageSet
from hsb_core.errors import HSBError, require_memory
from hsb_core.training.evaluation import evaluate
from hsb_core.training.hardware import Hardware
from hsb_core.training.network import Network

PROBE_FEATURES = 1024  # a feature map is average-pooled to the finest grid with at most this many values


def last_layer(network: Network, examples: ImageSet, hardware: Hardware) -> np.ndarray:
    """What enters the last linear layer that the network calls: [example, feature]."""
    last = threading.local()

    def read(logits: Tensor) -> np.ndarray:
        inputs, outputs = vars(last).pop("call", (None, None))
        if outputs is None or outputs.shape != logits.shape:
            raise HSBError("DFR retrains a model's last nn.Linear, and this model does not end in one: add it.")
        require_memory(3 * 4 * len(examples) * inputs.shape[1], "DFR", "lower test_per_cell")
        return inputs.float().cpu().numpy()

    with ExitStack() as hooks:
        for layer in network.modules():
            if isinstance(layer, nn.Linear):
                hooks.enter_context(layer.register_forward_hook(lambda _, x, y: setattr(last, "call", (x[0], y))))
        return np.concatenate(evaluate(network, examples, hardware, read))


def _pooled(x: Tensor) -> np.ndarray:
    x = x.float().cpu()
    if x.ndim == 4:
        grid = max(1, math.isqrt(PROBE_FEATURES // x.shape[1]))
        x = F.adaptive_avg_pool2d(x, (min(grid, x.shape[2]), min(grid, x.shape[3])))
    return (x.mean(1) if x.ndim == 3 else x.flatten(1)).numpy().copy()


def stages(network: Network, examples: ImageSet, hardware: Hardware) -> dict[str, np.ndarray]:
    """The input, and the output of each top-level part of the model that has weights, but for the last."""
    batch = threading.local()

    def keep(name: str, _: nn.Module, __: object, output: object) -> None:
        if isinstance(output, Tensor):
            vars(batch)[name] = _pooled(output)

    with ExitStack() as hooks:
        hooks.enter_context(network.body.register_forward_pre_hook(lambda body, x: keep("input", body, x, x[0])))
        for name, stage in [(n, m) for n, m in network.body.named_children() if list(m.parameters())][:-1]:
            hooks.enter_context(stage.register_forward_hook(partial(keep, name)))
        batches = evaluate(network, examples, hardware, lambda _: dict(vars(batch)))
    return {name: np.concatenate([features[name] for features in batches]) for name in batches[0]}
