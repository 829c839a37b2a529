"""Tells one model or remedy of a user's from another by what it does, which no way of writing it can hide."""

import torch
from torch import nn

from hsb_core.data.imageset import ImageSet
from hsb_core.data.levels import digest
from hsb_core.settings import stream
from hsb_core.training import evaluation, loop, models
from hsb_core.training.hardware import Hardware
from hsb_core.training.network import seeded
from hsb_core.training.remedies import Remedy

EXAMPLES = 8
SIMPLE = (bool, int, float, str)


def _program(function: object) -> list[object]:
    code = getattr(function, "__code__", None)
    return [code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, SIMPLE)]] if code else []


def _written(layer: nn.Module) -> str:
    """A layer's settings and its running code, for logic that a few steps do not reach."""
    settings = {k: v for k, v in vars(layer).items() if isinstance(v, SIMPLE)}
    return repr([type(layer).__name__, _program(type(layer).forward), settings])


def _remedy_written(remedy: Remedy) -> list[str]:
    classes = [kind for kind in type(remedy).__mro__ if kind not in Remedy.__mro__]
    members = [x if isinstance(x, SIMPLE) else _program(x) for kind in classes for x in vars(kind).values()]
    return [_written(remedy), repr(members), digest(remedy.start_epoch(stream(0)).tobytes())]


def fingerprint(model: str | models.Factory, examples: ImageSet) -> str:
    """Of the model's layers, and of its weights and outputs after two steps on a few real examples."""
    few = examples.subset(stream(0).permutation(len(examples))[:EXAMPLES])
    recipe = examples.recipe.model_copy(update={"epochs": 2, "batch_size": EXAMPLES, "lr": 1e-4})
    network = models.build(model, few.shape, len(few.coupling.labels), recipe, stream(0))
    written, cpu = list(map(_written, network.body.modules())), Hardware(torch.device("cpu"), "fp32")
    start, remedy = network.weights(), None
    with cpu.session(network), seeded(stream(0)):
        if isinstance(recipe.method, type):
            written += _remedy_written(recipe.method(examples))
            remedy = recipe.method(few)
        loop.train(network, few, recipe, 0, cpu, remedy=remedy)
        outputs = evaluation.evaluate(network, few, cpu, torch.Tensor.numpy)
    trained = network.weights()
    network.load_weights(start)  # a factory may hand out layers that it keeps, such as a pretrained backbone
    return digest(*written, *(array.tobytes() for array in (*outputs, *trained.values())))
