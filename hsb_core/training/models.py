"""ResNet-18 and the MLP, and the making of a run's network from a model's name or factory."""

import math
from collections import OrderedDict
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from hsb_core.errors import HSBError, require_memory
from hsb_core.settings import Recipe, hub_name
from hsb_core.training.network import Network, seeded
from hsb_core.training.pretrained import Pretrained

Factory = Callable[[int, int], nn.Module]  # (in_channels, n_classes) -> model
Shape = tuple[int, int, int]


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


def resnet18(in_channels: int, n_classes: int, width: int = 64, imagenet_stem: bool = False) -> nn.Module:
    """The built-in ResNet-18, as a plain module. Its first layer is a 3×3 convolution, or ImageNet's 7×7 and pool."""
    layers = OrderedDict[str, nn.Module](stem=Stem(in_channels, width, imagenet_stem))
    for stage in range(4):
        inputs, outputs = width << max(stage - 1, 0), width << stage
        layers[f"stage{stage + 1}"] = nn.Sequential(
            Block(inputs, outputs, 2 if stage else 1), Block(outputs, outputs, 1)
        )
    layers["head"] = nn.Sequential(GlobalMean(), nn.Linear(8 * width, n_classes))
    return nn.Sequential(layers)


def mlp(in_channels: int, n_classes: int, width: int = 1024, pixels: int = 32 * 32) -> nn.Module:
    """The built-in MLP of ten hidden layers, as a plain module. `pixels` is the images' height times their width."""
    features = in_channels * pixels
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for index in range(10):
        first = [nn.Flatten(), nn.Linear(features, width)] if index == 0 else [nn.Linear(width, width)]
        layers[f"layer{index + 1}"] = nn.Sequential(*first, nn.BatchNorm1d(width), nn.ReLU(True))
    layers["head"] = nn.Linear(width, n_classes)
    return nn.Sequential(layers)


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
        if name := hub_name(model):
            return Pretrained(name, n_classes, recipe.freeze)
        assert recipe.width is not None
        if model == "mlp":
            body = mlp(shape[0], n_classes, recipe.width, shape[1] * shape[2])
            return Network(body, shape[0], torch.contiguous_format, True)
        body = resnet18(shape[0], n_classes, recipe.width, imagenet_stem=model != "resnet18")
        return Network(body, shape[0], torch.channels_last, True)
