"""The two trained networks, as a list of layers that `run_layers.js` can run."""

import base64
import json
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hsb_core.errors import HSBError
from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.runs.store import Store

HOME = Path(__file__).parent
COUPLINGS, PROFILE, SEED = ("mnist-cifar", "cifar-baseline"), "standard", 3  # the first seed after the published ones
WEIGHTS_FILE = "live-weights.js"

Layer = dict[str, Any]


def _missing(spec: ImageSpec) -> NoReturn:
    raise HSBError(f"{HOME / 'results'} lacks a live network ({spec}): install the package again.")


def results() -> list[ImageResult]:
    """The network that trained with digits, and the one that never saw any."""
    store = Store(HOME / "results", HOME)
    specs = [ImageSpec.make(name, profile=PROFILE, seed=SEED) for name in COUPLINGS]
    return [spec.find(store) or _missing(spec) for spec in specs]


def _convolution(weight: np.ndarray, bias: np.ndarray, **wiring: Any) -> Layer:
    """Weights [out, in, H, W] as bytes [out, H, W, in], with a scale for each output."""
    scale = np.abs(weight).max((1, 2, 3)).clip(1e-12) / 127
    quantised = np.rint(weight / scale[:, None, None, None]).astype(np.int8).transpose(0, 2, 3, 1)
    numbers = {
        "scale": scale.tolist(),
        "bias": bias.tolist(),
        "weights": base64.b64encode(quantised.tobytes()).decode(),
    }
    return {"op": "convolve", "size": weight.shape[-1], **wiring, **numbers}


def layers(result: ImageResult) -> list[Layer]:
    """A layer names its `input`, and perhaps one to `add`, by number: 0 is the image, k the k-th layer's output."""
    network: Any = result.model().requires_grad_(False)
    found: list[Layer] = [
        {
            "op": "standardise",
            "input": 0,
            "mean": network.mean.flatten().tolist(),
            "std": network.std.flatten().tolist(),
        }
    ]

    def unit(conv: Any, norm: Any, source: int, **wiring: Any) -> int:
        scale = (norm.weight / (norm.running_var + norm.eps).sqrt()).numpy()
        weight, bias = (
            conv.weight.numpy() * scale[:, None, None, None],
            norm.bias.numpy() - norm.running_mean.numpy() * scale,
        )
        found.append(_convolution(weight, bias, input=source, **{"stride": conv.stride[0], "relu": True} | wiring))
        return len(found)

    stem, *stages, (_, linear) = network.body
    x = unit(stem[0], stem[1], len(found))
    for block in (block for stage in stages for block in stage):
        first, first_norm, _, second, second_norm = block.residual
        shortcut = x
        if len(block.shortcut):
            subsample, conv, norm = block.shortcut
            shortcut = unit(conv, norm, x, stride=subsample.stride, relu=False)
        x = unit(second, second_norm, unit(first, first_norm, x), add=shortcut)
    found.append({"op": "average", "input": x})
    return [
        *found,
        _convolution(linear.weight.numpy()[..., None, None], linear.bias.numpy(), input=len(found), stride=1),
    ]


def script() -> str:
    """A classic script, since a page that is opened as a file may load neither JSON nor modules."""
    return f"window.hsbLiveNetworks = {json.dumps(list(map(layers, results())), separators=(',', ':'))};"
