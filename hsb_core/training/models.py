"""ResNet-18, the MLP, and the wrapper that lets any model take raw images."""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from hsb_core.errors import HSBError, require_memory
from hsb_core.settings import Recipe

Factory = Callable[[int, int], nn.Module]  # (in_channels, n_classes) -> model
Shape = tuple[int, int, int]
Arrays = dict[str, np.ndarray]


def _conv(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return [conv, nn.BatchNorm2d(outputs)]


class Stem(nn.Sequential):
    def __init__(self, channels: int, width: int, imagenet: bool) -> None:
        size, stride, pooling = (7, 2, [nn.MaxPool2d(3, 2, 1)]) if imagenet else (3, 1, [])
        super().__init__(*_conv(channels, width, size, stride), nn.ReLU(True), *pooling)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(*_conv(inputs, outputs, 3, stride), nn.ReLU(True), *_conv(outputs, outputs, 3, 1))
        # Subsampling first equals the usual strided 1×1 convolution; see `_unsafe_channels_last`.
        projection = [nn.AvgPool2d(1, stride), *_conv(inputs, outputs, 1, 1)] if stride > 1 else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, x: Tensor) -> Tensor:
        return self.residual(x).add_(self.shortcut(x)).relu_()


class GlobalMean(nn.Module):
    """Average pooling whose gradient is deterministic on CUDA."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mean((2, 3))


def resnet18(channels: int, n_classes: int, width: int = 64, imagenet_stem: bool = False) -> nn.Module:
    layers = OrderedDict[str, nn.Module](stem=Stem(channels, width, imagenet_stem))
    for stage in range(4):
        inputs, outputs = width << max(stage - 1, 0), width << stage
        layers[f"stage{stage + 1}"] = nn.Sequential(
            Block(inputs, outputs, 2 if stage else 1), Block(outputs, outputs, 1)
        )
    layers["head"] = nn.Sequential(GlobalMean(), nn.Linear(8 * width, n_classes))
    return nn.Sequential(layers)


def mlp(features: int, n_classes: int, width: int = 1024) -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for index in range(10):
        first = [nn.Flatten(), nn.Linear(features, width)] if index == 0 else [nn.Linear(width, width)]
        layers[f"layer{index + 1}"] = nn.Sequential(*first, nn.BatchNorm1d(width), nn.ReLU(True))
    layers["head"] = nn.Linear(width, n_classes)
    return nn.Sequential(layers)


class Network(nn.Module):
    """A model with its input standardisation. It takes NCHW images: uint8, or floats from 0 to 1."""

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, channels: int, layout: torch.memory_format, built_in: bool) -> None:
        super().__init__()
        self.body = body.to(memory_format=layout)
        self.layout, self.built_in = layout, built_in
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("std", torch.ones(channels, 1, 1))

    def move_to(self, device: torch.device) -> None:
        if device.type == "mps":  # its channels-last gradients of batch norm and pooling are wrong
            self.layout = torch.contiguous_format
            self.body.to(memory_format=self.layout)
        self.to(device)

    def weights(self) -> Arrays:
        return {name: tensor.detach().cpu().numpy().copy() for name, tensor in self.state_dict().items()}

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

    def forward(self, images: Tensor) -> Tensor:
        if images.is_floating_point():
            if images.max() > 2:
                raise HSBError("Float images must lie in 0 to 1: divide by 255, or pass them as uint8.")
            images = images * 255
        return self.body((images.contiguous(memory_format=self.layout) - self.mean).div_(self.std))


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device | None = None) -> Iterator[None]:
    """Seed torch's global generators for a while, and leave the caller's as they were."""
    seed, kind = int(rng.integers(2**63)), device.type if device else "cpu"
    with torch.random.fork_rng([device] if kind == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if kind != "cpu":
            getattr(torch, kind).manual_seed(seed)
        yield


def require_room(model: str, shape: Shape, recipe: Recipe) -> None:
    """Weights, gradients and momentum, plus the activations of one batch, at four bytes each."""
    width, batch_size = recipe.width or 0, recipe.batch_size
    if model == "mlp":
        weights, activations = width * math.prod(shape) + 9 * width**2, 30 * width + math.prod(shape)
    else:
        weights, activations = 2724 * width**2, (24 if model == "resnet18" else 3) * width * shape[1] * shape[2]
    what = f"Training {model} at width {width:,} on batches of {batch_size:,}"
    require_memory(4 * (3 * weights + batch_size * activations), what, "lower width, batch_size or image_size")


def _unsafe_channels_last(layer: nn.Module) -> bool:
    """oneDNN corrupts memory in the channels-last gradient of a strided 1×1 convolution over few channels."""
    return isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1) != layer.stride and layer.in_channels < 16


def _own(factory: Factory, shape: Shape, n_classes: int) -> Network:
    """A user's model, tried once."""
    body = factory(shape[0], n_classes)
    if not isinstance(body, nn.Module):
        raise HSBError(f"The model factory returned a {type(body).__name__}: it must return a torch.nn.Module.")
    problem, layouts = "", [] if any(map(_unsafe_channels_last, body.modules())) else [torch.channels_last]
    for layout in (*layouts, torch.contiguous_format):  # a model that calls .view() needs the plain layout
        network = Network(body.cpu(), shape[0], layout, built_in=False).eval()
        try:
            with torch.no_grad():
                output = network(torch.zeros(2, *shape, dtype=torch.uint8))
        except (RuntimeError, AssertionError) as error:
            problem = str(error).splitlines()[0]
            continue
        if isinstance(output, Tensor) and output.shape == (2, n_classes):
            return network
        raise HSBError(
            f"The model returned {getattr(output, 'shape', type(output).__name__)} for 2 images: it must return "
            f"logits of shape (2, {n_classes})."
        )
    raise HSBError(
        f"The model cannot take images of shape {shape} ({problem}): use in_channels, or set layout=stacked for RGB "
        "and image_size for the size."
    )


def build(model: str | Factory, shape: Shape, n_classes: int, recipe: Recipe, rng: np.random.Generator) -> Network:
    """A new network, initialised on the CPU so that every device starts from the same weights."""
    with seeded(rng):
        if not isinstance(model, str):
            return _own(model, shape, n_classes)
        assert recipe.width is not None
        if model == "mlp":
            return Network(mlp(math.prod(shape), n_classes, recipe.width), shape[0], torch.contiguous_format, True)
        body = resnet18(shape[0], n_classes, recipe.width, imagenet_stem=model != "resnet18")
        return Network(body, shape[0], torch.channels_last, True)
