"""Random crops and flips of a batch of training images."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hsb_core.data.imageset import ImageSet


class Augmentation:
    """Each example's crop and flip are drawn once an epoch, so that a step can be replayed as a graph."""

    def __init__(self, examples: ImageSet, device: torch.device) -> None:
        self.kind, self.margin = examples.recipe.augment, examples.recipe.image_size // 8
        self.moves = torch.zeros(len(examples), 3, dtype=torch.long, device=device)  # top, left, and 1 to flip

    def start_epoch(self, rng: np.random.Generator) -> None:
        choices = [2 * self.margin + 1, 2 * self.margin + 1, 2 if self.kind == "crop-flip" else 1]
        self.moves.copy_(torch.from_numpy(rng.integers(choices, size=self.moves.shape)))

    def __call__(self, images: Tensor, batch: Tensor) -> Tensor:
        if self.kind == "none":
            return images
        height, width = images.shape[2:]
        top, left, flip = self.moves[batch].unbind(1)
        padded = F.pad(images, [self.margin] * 4)
        windows = padded.unfold(2, height, 1).unfold(3, width, 1)  # [example, channel, top, left, row, column]
        cropped = windows[torch.arange(len(batch), device=batch.device), :, top, left]
        return cropped if self.kind == "crop" else cropped.flip(3).where(flip.bool().view(-1, 1, 1, 1), cropped)
