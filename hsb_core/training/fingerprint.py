"""Tells one model of a user's from another by what it does, which no way of writing it can hide."""

import torch
from torch import nn

from hsb_core.data.imageset import ImageSet
from hsb_core.data.levels import digest
from hsb_core.settings import stream
from hsb_core.training import evaluation, loop, models
from hsb_core.training.hardware import Hardware

EXAMPLES = 8
SIMPLE = (bool, int, float, str)


def _written(layer: nn.Module) -> str:
    """A layer's settings and its running code, for logic that a few steps do not reach."""
    code = getattr(type(layer).forward, "__code__", None)
    program = [code.co_code, code.co_names, [c for c in code.co_consts if isinstance(c, SIMPLE)]] if code else []
    return repr([type(layer).__name__, program, {k: v for k, v in vars(layer).items() if isinstance(v, SIMPLE)}])


def fingerprint(factory: models.Factory, examples: ImageSet) -> str:
    """Of the model's layers, and of its weights and outputs after two steps on a few real examples."""
    few = examples.subset(stream(0).permutation(len(examples))[:EXAMPLES])
    recipe = examples.recipe.model_copy(update={"epochs": 2, "batch_size": EXAMPLES, "lr": 1e-4})
    network = models.build(factory, few.shape, len(few.coupling.labels), recipe, stream(0))
    layers, cpu = list(map(_written, network.body.modules())), Hardware(torch.device("cpu"), "fp32")
    start = network.weights()
    with cpu.session(network), models.seeded(stream(0)):
        loop.train(network, few, recipe, 0, cpu)
        outputs = evaluation.evaluate(network, few, cpu, torch.Tensor.numpy)
    trained = network.weights()
    network.load_weights(start)  # a factory may hand out layers that it keeps, such as a pretrained backbone
    return digest(*layers, *(array.tobytes() for array in (*outputs, *trained.values())))
