"""Runs a network over a set of examples without training it."""

import math
from collections.abc import Callable
from contextvars import copy_context

import numpy as np
import torch
from torch import Tensor

from hsb_core.data.imageset import ImageSet
from hsb_core.errors import diverged
from hsb_core.training.cpu import threads
from hsb_core.training.hardware import Hardware
from hsb_core.training.network import Network

CPU_BATCH_PIXELS, GPU_BATCH_PIXELS = 100 * 32**2, 2048 * 32**2


def evaluate[Value](
    network: Network, examples: ImageSet, hardware: Hardware, read: Callable[[Tensor], Value]
) -> list[Value]:
    """`read` of each batch's logits, in eval mode. A test set is never whole in memory.

    On a CPU a built-in network takes several batches at once, so `read` is called on the thread that had the batch.
    """

    def one(images: np.ndarray) -> Value:
        threads.IS_PART.set(at_once > 1)
        with torch.no_grad(), hardware.autocast():
            return read(network(torch.from_numpy(images).to(hardware.device)))

    on_cpu = hardware.device.type == "cpu"
    size = max(8, (CPU_BATCH_PIXELS if on_cpu else GPU_BATCH_PIXELS) // math.prod(examples.shape[1:]))
    at_once, values = threads.MOST_PARTS if on_cpu and network.built_in else 1, []
    network.eval()
    for group in examples.chunks(size * at_once):
        values += threads.share(lambda x: copy_context().run(one, x), [batch.images for batch in group.chunks(size)])
    return values


def predict(network: Network, examples: ImageSet, hardware: Hardware) -> np.ndarray:
    labels = torch.cat(evaluate(network, examples, hardware, lambda x: x.argmax(1).where(x.isfinite().all(1), -1)))
    if (labels < 0).any():
        raise diverged("in the model's outputs")
    return labels.cpu().numpy()
