"""Replayed steps against eager ones, on a stand-in for CUDA graphs."""

import gc
import weakref
from dataclasses import replace

import cuda_stand_in
import numpy as np
import pytest
import torch
from cuda_stand_in import CaptureError, Graph
from trainers import CPU, Run

from hsb_core.slabs import training
from hsb_core.slabs.data import draw
from hsb_core.slabs.runs import SlabSpec
from hsb_core.training import loop
from hsb_core.training.step import Step

SMALL = {"epochs": 3, "train_per_class": 10, "test_per_cell": 1, "batch_size": 16, "image_size": 8, "lr": 0.01}


@pytest.fixture
def stand_in(monkeypatch):
    cuda_stand_in.install(monkeypatch)


def replay_matches_eager(model, precision="fp32"):
    graphs = replace(CPU, precision=precision, graphs=True)
    with pytest.MonkeyPatch.context() as patch:  # the rate stays in a tensor, so that the two agree to the bit
        patch.setattr(Step, "__call__", Step.eager)
        patch.setattr(Step, "set_lr", lambda self, lr: self.lr.fill_(lr))
        expected = Run(model, graphs, **SMALL).finish()
    replayed = Run(model, graphs, **SMALL)
    np.testing.assert_equal(replayed.finish(), expected)
    assert Graph.captures == 2  # the whole batch and the short one
    np.testing.assert_equal(Run(model, graphs, replayed.states[0], **SMALL).finish(), expected)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("model", ["resnet18", "resnet18-imagenet-stem", "mlp"])
def test_replay_matches_eager_over_drops_a_short_batch_and_a_resume(model, precision, stand_in, request):
    request.addfinalizer(lambda: setattr(torch.backends.mkldnn, "enabled", True))
    torch.backends.mkldnn.enabled = precision == "fp32"  # graphs take plain layers, with oneDNN's bf16 fault
    replay_matches_eager(model, precision)


@pytest.mark.parametrize("sync", [torch.Tensor.item, torch.Tensor.tolist, lambda loss: torch.tensor([1.0])])
def test_the_stand_in_catches_a_host_sync(sync, stand_in, monkeypatch):
    backward = loop.backward
    monkeypatch.setattr(loop, "backward", lambda loss, parameters: (sync(loss), backward(loss, parameters))[1])
    with pytest.raises(CaptureError, match="needs the host"):
        replay_matches_eager("mlp")


@pytest.mark.parametrize(
    ("method", "fault"), [("set_lr", lambda self, lr: setattr(self, "lr", torch.tensor(lr))), ("warm_up", Step.eager)]
)
def test_the_stand_in_catches_a_frozen_rate_and_a_warm_up_that_stays(method, fault, stand_in, monkeypatch):
    monkeypatch.setattr(Step, method, fault)
    with pytest.raises(AssertionError, match="not equal"):
        replay_matches_eager("mlp")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_shrinking_slab_stack_matches_eager(precision, stand_in):
    def finished(graphs):
        settings = {"n": 64, "d": 4, "width": 8, "batch_size": 8, "lr": 0.125}
        recipes = [SlabSpec.make("ms57", overrides=settings | {"max_steps": cap}).recipe for cap in (3, 6, 9)]
        members = [
            training.Member(r, draw(r, r.n, k, "train"), training.initial_parameters(r, k), k)
            for k, r in enumerate(recipes)
        ]
        return [m.parameters for m in training.train(members, replace(CPU, precision=precision, graphs=graphs), id)]

    torch.testing.assert_close(finished(True), finished(False), atol=0, rtol=0)
    assert Graph.captures == 3


def test_graphs_are_freed_when_training_ends_and_never_during_a_capture(stand_in, monkeypatch):
    made, capture = [], Step.capture

    def watched(self, *arguments):
        litter = [Graph()]
        litter.append(litter)  # a dead graph that only the collector can free
        del litter
        graph, slot = capture(self, *arguments)
        made.append(weakref.ref(graph))
        return graph, slot

    monkeypatch.setattr(Step, "capture", watched)
    Run("mlp", replace(CPU, graphs=True), **SMALL).finish()
    gc.disable()
    try:
        Run("mlp", replace(CPU, graphs=True), **SMALL).finish()
        assert [graph() for graph in made] == [None] * 4
    finally:
        gc.enable()
