"""Ways to train against a shortcut. Each changes the loss, or which examples are drawn."""

from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hsb_core.data.imageset import ImageSet
from hsb_core.training.network import seeded


class Remedy(nn.Module):
    """Plain training, or ERM. A subclass changes `loss`, sets `weights`, or both. Its buffers join the checkpoint.

    Declare a subclass with `graph=True` if its step may be replayed as a CUDA graph: it then changes its buffers only
    in place, and never looks at a tensor's values from Python.
    """

    graph: ClassVar[bool] = True
    labels: Tensor
    cells: Tensor

    def __init_subclass__(cls, graph: bool = False) -> None:
        cls.graph = graph

    def __init__(self, examples: ImageSet) -> None:
        super().__init__()
        _, cells, sizes = np.unique(examples.cells, return_inverse=True, return_counts=True)
        #: The run's setting `strength`.
        self.strength = examples.recipe.strength or 0.0
        #: How many cells hold examples. `loss` gets them numbered from 0.
        self.n_cells = len(sizes)
        #: For each example, the number of examples in its cell.
        self.cell_sizes = sizes[cells]
        #: For each example, its chance of being drawn, up to a factor. With None, an epoch takes each example once.
        self.weights: np.ndarray | None = None
        self.register_buffer("labels", torch.tensor(examples.labels), persistent=False)
        self.register_buffer("cells", torch.tensor(cells), persistent=False)

    def loss(self, logits: Tensor, labels: Tensor, cells: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels)

    def start_epoch(self, rng: np.random.Generator) -> np.ndarray:
        """The examples of an epoch, in order. This runs outside the graph."""
        if self.weights is None:
            return rng.permutation(len(self.labels))
        weights = np.asarray(self.weights, float)
        return rng.choice(len(self.labels), len(self.labels), p=weights / weights.sum())

    def forward(self, model: nn.Module, x: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        """The loss and the logits, for the inputs `x` of the examples numbered in `batch`."""
        logits = model(x).float()
        return self.loss(logits, self.labels[batch], self.cells[batch]), logits


class Reweight(Remedy, graph=True):
    """Draws every cell equally often, at a strength of 1 (Sagawa et al., 2020)."""

    def __init__(self, examples: ImageSet) -> None:
        super().__init__(examples)
        self.weights = (self.cell_sizes.min() / self.cell_sizes) ** self.strength


class GroupDRO(Remedy, graph=True):
    """Draws every cell equally often, and moves the loss's weight to the cells that do worst (Sagawa et al., 2020)."""

    log_shares: Tensor

    def __init__(self, examples: ImageSet) -> None:
        super().__init__(examples)
        self.weights = 1 / self.cell_sizes
        self.register_buffer("log_shares", torch.zeros(self.n_cells))

    def loss(self, logits: Tensor, labels: Tensor, cells: Tensor) -> Tensor:
        member = cells == torch.arange(self.n_cells, device=cells.device)[:, None]  # [cell, example]
        losses = F.cross_entropy(logits, labels, reduction="none")
        of_cells = (member * losses).sum(1) / member.sum(1).clamp(min=1)
        self.log_shares.copy_((self.log_shares + self.strength * of_cells.detach()).log_softmax(0))
        return (self.log_shares.exp() * of_cells).sum()


class JustTrainTwice(Remedy, graph=True):
    """Draws more often the examples that a short first run got wrong (Liu et al., 2021)."""

    def __init__(self, examples: ImageSet, mistakes: np.ndarray) -> None:
        super().__init__(examples)
        self.weights = np.where(mistakes, self.strength, 1.0)


class SpectralDecoupling(Remedy, graph=True):
    """Penalises large logits, in place of large weights (Pezeshki et al., 2021)."""

    def loss(self, logits: Tensor, labels: Tensor, cells: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels) + self.strength / 2 * logits.square().sum(1).mean()


class Mixup(Remedy, graph=True):
    """Blends each example, and its label, with its neighbour in the batch (Zhang et al., 2018)."""

    shares: Tensor

    def __init__(self, examples: ImageSet) -> None:
        super().__init__(examples)
        self.register_buffer("shares", torch.ones(len(examples)), persistent=False)

    def start_epoch(self, rng: np.random.Generator) -> np.ndarray:
        order = super().start_epoch(rng)
        drawn = rng.beta(self.strength, self.strength, len(order))
        self.shares.copy_(torch.from_numpy(drawn.astype(np.float32)))
        return order

    def forward(self, model: nn.Module, x: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        share, labels = self.shares[batch], self.labels[batch]
        logits = model(x.lerp(x.roll(1, 0), 1 - share.view(-1, 1, 1, 1))).float()
        own, other = (F.cross_entropy(logits, y, reduction="none") for y in (labels, labels.roll(1)))
        return other.lerp(own, share).mean(), logits


def build(examples: ImageSet, mistakes: np.ndarray | None, rng: np.random.Generator) -> Remedy:
    """The remedy that the examples' recipe names. `mistakes` are those of JTT's first run."""
    if mistakes is not None:
        return JustTrainTwice(examples, mistakes)
    kinds = {"erm": Remedy, "reweight": Reweight, "groupdro": GroupDRO, "spectral": SpectralDecoupling, "mixup": Mixup}
    method = examples.recipe.method
    with seeded(rng):
        return (kinds[method] if isinstance(method, str) else method)(examples)
