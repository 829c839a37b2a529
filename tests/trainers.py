"""A tiny run of the training loop, for tests that look inside it."""

import torch
from conftest import TINY

from hsb_core.runs.images import ImageSpec
from hsb_core.settings import stream
from hsb_core.training import loop, models, remedies
from hsb_core.training.hardware import Hardware

CPU = Hardware(torch.device("cpu"), "fp32")


class Run:
    """It is its own checkpoint store, and keeps the state after every epoch."""

    def __init__(self, model, hardware=CPU, start=None, **overrides):
        spec = ImageSpec.make("mnist-cifar", model, overrides=TINY | overrides)
        self.validation = spec.builder().validation() if spec.recipe.select != "last" else None
        self.recipe, self.hardware, self.start = spec.recipe, hardware, start
        self.train, self.monitor = spec.builder().train(), spec.builder().monitor()
        self.network = models.build(model, self.train.shape, 4, spec.recipe, stream(0))
        self.remedy = remedies.build(self.train, None, stream(0))
        self.states, self.steps = [], []

    def resume(self):
        return self.start

    def offer(self, state):
        self.states.append(state())

    def finish(self, with_kernels=True):
        with self.hardware.session(self.network if with_kernels else None):
            arguments = (self.monitor, self, lambda done, _: self.steps.append(done), self.remedy, self.validation)
            self.history = loop.train(self.network, self.train, self.recipe, 0, self.hardware, *arguments)
        return self.states[-1]
