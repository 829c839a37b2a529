"""What only a real GPU can show."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from conftest import TINY
from trainers import Run

import hsb_core as hsb
from hsb_core.training import devices
from hsb_core.training.hardware import Hardware
from hsb_core.training.step import Step

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
CUDA = torch.device("cuda")


def test_the_fastest_path_passes_its_trial():
    assert devices.choose("cuda") == devices._paths(CUDA, "auto")[0]


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("model", ["resnet18", "mlp"])
def test_cuda_replay_matches_eager_over_drops_a_short_batch_and_a_resume(model, precision):
    settings, graphs = {"epochs": 3, "train_per_class": 20, "lr": 0.01}, Hardware(CUDA, precision, True)
    eager, replayed = Run(model, replace(graphs, graphs=False), **settings).finish(), Run(model, graphs, **settings)
    whole = replayed.finish()
    np.testing.assert_equal(Run(model, graphs, replayed.states[0], **settings).finish(), whole)
    for name in eager.keys() - {"history/monitor_counts", "history/accuracy"}:
        np.testing.assert_allclose(whole[name], eager[name], atol=1e-3 if precision == "fp32" else 5e-2, err_msg=name)


def test_a_step_never_waits_for_the_gpu(monkeypatch):
    eager, checked = Step.eager, []

    def watched(self, gradients, batch):
        torch.cuda.set_sync_debug_mode("error" if checked else "default")  # the first step loads the libraries
        try:
            checked.append(eager(self, gradients, batch))
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Step, "eager", watched)
    Run("resnet18", Hardware(CUDA, "fp32")).finish()
    assert len(checked) == 6


@pytest.mark.parametrize(
    "setting",
    [
        *({"method": method} for method in ("reweight", "groupdro", "spectral", "mixup")),
        {"optimizer": "adamw", "lr": 1e-4},
        {"augment": "crop-flip"},
    ],
    ids=str,
)
def test_each_recipe_follows_the_cpu(setting):
    settings = {"leak": 0.25, "lr": 0.001} | setting
    expected = Run("resnet18", **settings).finish()
    found = Run("resnet18", Hardware(CUDA, "fp32", True), **settings).finish()
    np.testing.assert_allclose(found["history/loss"], expected["history/loss"], rtol=1e-3)


@pytest.mark.parametrize("model", ["resnet18", "resnet18-imagenet-stem", "mlp"])
def test_a_seed_gives_the_same_weights_again_and_they_can_be_analysed(model):
    first, again = (hsb.run("mnist-cifar", model, overrides=TINY, device="cuda", retrain=True) for _ in range(2))
    assert first.weights_path == again.weights_path
    assert hsb.dfr(again, "cuda").repaired.counts.sum() == again.counts.sum()
    assert hsb.probes(again, "cuda").notna().all(axis=None)
    assert np.isfinite(hsb.additivity(again, "cuda").logits).all()


def test_a_sweep_stacks_slab_runs():
    results = hsb.run_all("lms5", seeds=range(3), overrides={"n": 500, "max_steps": 20}, device="cuda")
    assert [(run.provenance["device"], run.provenance["stacked_with"]) for run in results] == [("cuda", 2)] * 3
