"""Trains only the head of a frozen network, on features that are computed once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from hsb_core.data.imageset import ImageSet
from hsb_core.environment import bar
from hsb_core.training.features import last_layer
from hsb_core.training.hardware import Hardware
from hsb_core.training.network import Network

CHUNK = 512  # examples between two updates of the progress bar


@dataclass(frozen=True, eq=False, repr=False)
class Encoded(ImageSet):
    """Examples whose features stand in for their images."""

    features: np.ndarray

    @cached_property
    def images(self) -> np.ndarray:
        return self.features

    def subset(self, rows: Any) -> Self:
        return replace(super().subset(rows), features=self.features[rows])


def encode(network: Network, examples: ImageSet, hardware: Hardware) -> Encoded:
    network.move_to(hardware.device)
    chunks = list(examples.chunks(CHUNK))
    parts = [last_layer(network, chunk, hardware) for chunk in bar(len(chunks), "Features", "part", items=chunks)]
    e = examples
    return Encoded(e.coupling, e.recipe, e.pools, e.cues, e.picks, e.noise, np.concatenate(parts))


class Head(Network):
    """The last layer of a network, which takes encoded examples. Training it trains that network."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.body.get_submodule("head"), 0, torch.contiguous_format, built_in=True)

    def standardise(self, images: np.ndarray) -> None:
        pass

    def standardised(self, images: Tensor) -> Tensor:
        return images

    def forward(self, images: Tensor) -> Tensor:
        return self.body(images)
