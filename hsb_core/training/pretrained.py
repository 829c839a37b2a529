"""Pretrained image networks from the Hugging Face hub, with a new linear head."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hsb_core.environment import quiet
from hsb_core.errors import HSBError
from hsb_core.training.network import Network


@dataclass(frozen=True)
class Download:
    """A network without its last layer, and the input that it was trained on."""

    model: nn.Module
    untrained: set[str]  # weights that the hub's file lacks
    revision: str
    size: int
    mean: list[float]
    std: list[float]


def _input(processor: Any) -> tuple[int, list[float], list[float]]:
    if timm := getattr(processor, "data_config", None):
        return timm["input_size"][-1], timm["mean"], timm["std"]
    sides = dict(processor.crop_size if getattr(processor, "do_center_crop", False) else processor.size)
    return sides.get("height") or sides["shortest_edge"], processor.image_mean, processor.image_std


@contextmanager
def _hushed() -> Iterator[None]:
    """Without transformers' warning of the last layer, which is left out on purpose, or its bar for reading a file."""
    from huggingface_hub.utils import disable_progress_bars
    from transformers.utils import logging

    with ExitStack() as undo:
        undo.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        undo.callback(logging.set_tqdm_hook, logging.set_tqdm_hook(lambda _, args, __: logging.EmptyTqdm(*args)))
        if quiet():
            undo.enter_context(disable_progress_bars())  # those of a download
        yield


def download(name: str) -> Download:
    try:
        from transformers import AutoImageProcessor, AutoModel, utils
    except ImportError:
        raise HSBError('Pretrained networks need an extra: run pip install ".[pretrained]" in the checkout.') from None
    options = {"dtype": torch.float32, "output_loading_info": True, "trust_remote_code": False}
    try:
        with _hushed():
            processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model, loading = AutoModel.from_pretrained(name, **options)
            revision = Path(utils.cached_file(name, "config.json")).parent.name
    except (OSError, ValueError):
        raise HSBError(
            f"Cannot get an image network called {name!r} from Hugging Face: check the name and the connection."
        ) from None
    return Download(model, set(loading["missing_keys"]), revision, *_input(processor))


class Backbone(nn.Module):
    """Resizes images for a pretrained network, and gives a row of its features for each."""

    def __init__(self, found: Download, frozen: bool) -> None:
        super().__init__()
        self.model, self.size, self.frozen = found.model, found.size, frozen
        self.pools = not found.untrained  # a ViT classifier reads its class token, and has no trained pooler
        self.requires_grad_(not frozen)

    def train(self, mode: bool = True) -> Self:
        return super().train(mode and not self.frozen)

    def forward(self, x: Tensor) -> Tensor:
        output = self.model(pixel_values=F.interpolate(x, (self.size, self.size), mode="bilinear", antialias=True))
        return output.pooler_output.flatten(1) if self.pools else output.last_hidden_state[:, 0]


class Pretrained(Network):
    """It keeps the normalisation that it was pretrained with."""

    def __init__(self, name: str, n_classes: int, frozen: bool) -> None:
        found = download(name)
        unfit = HSBError(f"{name!r} is not an image classifier or backbone with all its weights: choose another.")
        if not all(key.startswith("pooler") for key in found.untrained):
            raise unfit
        backbone = Backbone(found, frozen).eval()
        try:
            with torch.no_grad():
                head = nn.Linear(backbone(torch.zeros(1, 3, found.size, found.size)).shape[1], n_classes)
        except (AttributeError, TypeError, ValueError):  # a detector, or a network that also needs text
            raise unfit from None
        super().__init__(nn.Sequential(OrderedDict(backbone=backbone, head=head)), 3, torch.contiguous_format, False)
        self.mean[:, 0, 0], self.std[:, 0, 0] = 255 * torch.tensor([found.mean, found.std])
        self.origin = {"model_revision": found.revision}

    def standardise(self, images: np.ndarray) -> None:
        pass
