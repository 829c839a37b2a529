import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from trainers import Run

import hsb_core as hsb
from hsb_core.settings import stream
from hsb_core.training import models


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
    assert size(models.mlp(4, 4)) == 4097 * 1024 + 9 * 1025 * 1024 + 10 * 2048 + 1025 * 4


@pytest.mark.parametrize("model", ["resnet18", "mlp"])
def test_loop_matches_plain_sgd_over_both_drops_and_a_short_batch(model):
    fast = Run(model, epochs=3, train_per_class=14, lr=0.002, weight_decay=0.5, width=8)
    train = fast.train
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
    fast.finish()
    np.testing.assert_allclose(fast.history["loss"], losses, rtol=2e-3)
    for name, expected in plain.state_dict().items():  # compare what training changed, not the shared start
        moved = (expected - start[name]).double().norm()
        assert (fast.network.body.state_dict()[name] - expected).double().norm() <= 0.03 * moved + 1e-6, name


def test_a_last_batch_of_one_is_dropped():
    run = Run("mlp", train_per_class=4, batch_size=5, epochs=1)
    run.finish()
    assert run.steps == [1, 2, 3]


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
