import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from conftest import TINY
from torch import nn

import hsb_core as hsb
from hsb_core.data.builder import Builder
from hsb_core.experiments.specs import Spec
from hsb_core.spec import stream
from hsb_core.training import loop, models
from hsb_core.training.hardware import Hardware

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


def trainer(model, device="cpu", graph=None, **overrides):
    spec = Spec.make("mnist-cifar", model, overrides=TINY | {"precision": "fp32"} | overrides)
    builder = Builder(spec.coupling, spec.recipe, 0)
    train = builder.train()
    network = models.build(model, train.shape, 4, spec.recipe, stream(0))
    if graph is not None:
        network.built_in = graph
    hardware = Hardware.choose(device, spec.recipe.precision)
    return loop.Trainer(network, train, builder.monitor(), spec.recipe, 0, hardware), train


def finish(t, epochs=None):
    with t.hardware.session(t.network):
        while t.epoch < (epochs or t.recipe.epochs):
            list(t.run_epoch())
    return t.state()


def size(module):
    return sum(p.numel() for p in module.parameters())


def test_resnet_has_torchvisions_parameters():
    theirs = torchvision.models.resnet18(num_classes=10)
    assert size(models.resnet18(3, 10, imagenet_stem=True)) == size(theirs)
    theirs.conv1 = nn.Conv2d(4, 64, 3, 1, 1, bias=False)
    assert size(models.resnet18(4, 10)) == size(theirs)


def test_resnet_computes_what_torchvisions_does():
    ours, theirs = models.resnet18(3, 10, imagenet_stem=True), torchvision.models.resnet18(num_classes=10)
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    x = torch.randn(4, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(ours(x), theirs(x), atol=1e-4, rtol=1e-4)


def test_mlp_has_ten_hidden_layers():
    assert size(models.mlp(4096, 4)) == 4097 * 1024 + 9 * 1025 * 1024 + 10 * 2048 + 1025 * 4


@pytest.mark.parametrize("model", ["resnet18", "mlp"])
def test_loop_matches_plain_sgd_over_both_drops_and_a_short_batch(model, monkeypatch):
    fast, train = trainer(model, epochs=3, train_per_class=14, lr=0.002, weight_decay=0.5, width=8)
    start = copy.deepcopy(fast.network.body.state_dict())
    plain = copy.deepcopy(fast.network.body).to(memory_format=torch.contiguous_format).double().train()
    x, y = torch.tensor(train.images).double(), torch.tensor(train.labels)
    x = (x - x.mean((0, 2, 3), keepdim=True)) / x.std((0, 2, 3), correction=0, keepdim=True)
    optimiser = torch.optim.SGD(plain.parameters(), 0.002, momentum=0.9, weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimiser, [1, 2])
    losses = []
    for epoch in range(3):
        losses.append(0)
        for batch in torch.tensor(stream(0, "order", epoch).permutation(56)).split(32):
            optimiser.zero_grad()
            loss = F.cross_entropy(plain(x[batch]), y[batch])
            loss.backward()
            optimiser.step()
            losses[-1] += loss.item() * len(batch) / 56
        schedule.step()
    finish(fast)
    np.testing.assert_allclose(fast.history["loss"], losses, rtol=2e-3)
    for name, expected in plain.state_dict().items():  # compare what training changed, not the shared start
        moved = (expected - start[name]).double().norm()
        assert (fast.network.body.state_dict()[name] - expected).double().norm() <= 0.03 * moved + 1e-6, name


def test_a_last_batch_of_one_is_dropped():
    t, _ = trainer("mlp", train_per_class=4, batch_size=5)
    assert list(t.run_epoch()) == [1, 2, 3]


def test_warm_up_leaves_no_trace():
    t, _ = trainer("resnet18")
    before = finish(t, 1)
    totals = t.totals.clone()
    t.step.warm_up(t.gradients, torch.arange(32))
    np.testing.assert_equal(t.state(), before)
    assert torch.equal(t.totals, totals)


@needs_cuda
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("model", ["resnet18", "mlp"])
def test_graph_replay_matches_eager_over_drops_a_short_batch_and_a_resume(model, precision):
    settings = {"epochs": 3, "train_per_class": 20, "lr": 0.01, "precision": precision}
    eager = finish(trainer(model, "cuda", graph=False, **settings)[0])
    replayed, _ = trainer(model, "cuda", graph=True, **settings)
    resumed, _ = trainer(model, "cuda", graph=True, **settings)
    resumed.restore(finish(replayed, 1))
    whole = finish(replayed)
    assert len(replayed.step.graphs) == 2
    np.testing.assert_equal(finish(resumed), whole)
    for name in eager.keys() - {"history/monitor_counts", "history/accuracy"}:
        np.testing.assert_allclose(whole[name], eager[name], atol=1e-3 if precision == "fp32" else 5e-2, err_msg=name)


@needs_cuda
def test_a_step_never_waits_for_the_gpu():
    t, _ = trainer("resnet18", "cuda", graph=False)
    indices = torch.arange(32, device="cuda")
    t.step(t.gradients, indices)
    before = t.totals.clone()
    torch.cuda.set_sync_debug_mode("error")
    try:
        t.step(t.gradients, indices)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert t.totals[0] > before[0]


@pytest.mark.parametrize(
    ("isa", "flag", "expected"), [(True, True, "bf16"), (True, False, "fp32"), (False, True, "fp32")]
)
def test_auto_precision_is_bf16_only_where_native(isa, flag, expected, monkeypatch):
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: isa)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: flag)
    assert Hardware.choose("cpu").precision == expected


def test_bf16_metrics_lie_within_seed_noise_of_fp32():
    small = {"epochs": 6, "train_per_class": 100, "test_per_cell": 50, "width": 32, "batch_size": 32, "image_size": 8}

    def metrics(precision):
        runs = [hsb.run("patch-mnist", "mlp", seed=s, overrides=small | {"precision": precision}) for s in range(4)]
        assert {run.provenance["precision"] for run in runs} == {precision}
        return np.array([[run.ahca, run.pcs, *run.gates] for run in runs])

    fp32, bf16 = metrics("fp32"), metrics("bf16")
    assert not np.array_equal(fp32, bf16)
    assert (abs(fp32.mean(0) - bf16.mean(0)) <= 2 * fp32.std(0, ddof=1) + 0.5).all()
    assert bf16[:, 2].mean() > 90
