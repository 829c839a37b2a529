"""The wrapper that lets any model take raw images, and the seeding of torch."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from hsb_core.errors import HSBError

Arrays = dict[str, np.ndarray]


def as_arrays(tensors: Mapping[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def load(tensors: Mapping[str, Tensor], values: Mapping[str, Tensor | np.ndarray]) -> None:
    """Give each tensor the value of its name, in place."""
    for name, tensor in tensors.items():
        tensor.copy_(torch.as_tensor(values[name]))


class Network(nn.Module):
    """A model with its input standardisation. It takes NCHW images: uint8, or floats from 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, channels: int, layout: torch.memory_format, built_in: bool) -> None:
        super().__init__()
        self.body = body.to(memory_format=layout)
        self.layout, self.built_in = layout, built_in
        self.origin: dict[str, str] = {}  # what the provenance should say of its first weights
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("std", torch.ones(channels, 1, 1))

    def move_to(self, device: torch.device) -> None:
        if device.type == "mps":  # its channels-last gradients of batch norm and pooling are wrong
            self.layout = torch.contiguous_format
            self.body.to(memory_format=self.layout)
        self.to(device)

    def weights(self) -> Arrays:
        return as_arrays(self.state_dict())

    def load_weights(self, arrays: Arrays) -> None:
        self.load_state_dict({name: torch.tensor(arrays[name]) for name in self.state_dict()})

    def standardise(self, images: np.ndarray) -> None:
        """Take each channel's statistics from the training images."""
        values = np.arange(256)
        for channel in range(images.shape[1]):
            parts = (images[start : start + 256, channel].ravel() for start in range(0, len(images), 256))
            weights = np.sum([np.bincount(part, minlength=256) for part in parts], axis=0)
            mean = np.average(values, weights=weights)
            self.mean[channel] = mean
            self.std[channel] = np.sqrt(np.average((values - mean) ** 2, weights=weights)) or 1.0

    def standardised(self, images: Tensor) -> Tensor:
        """What the body takes, from pixels of 0 to 255."""
        return (images.contiguous(memory_format=self.layout) - self.mean).div_(self.std)

    def forward(self, images: Tensor) -> Tensor:
        if images.is_floating_point():
            if images.max() > 2:
                raise HSBError("Float images must lie in 0 to 1: divide by 255, or pass them as uint8.")
            images = images * 255
        return self.body(self.standardised(images))


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators for a while, and leave the caller's as they were."""
    seed, kind = int(rng.integers(2**63)), device.type if device else "cpu"
    with torch.random.fork_rng([device] if kind == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if kind != "cpu":
            getattr(torch, kind).manual_seed(seed)
        yield
