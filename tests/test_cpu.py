"""The CPU's kernels against plain PyTorch in fp64, and the threads that share them."""

import copy
import itertools
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import loky
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from conftest import TINY
from threadpoolctl import threadpool_info
from torch import nn

import hsb_core as hsb
from hsb_core.training import models
from hsb_core.training.cpu import batch_norm, kernels, products, threads, winograd
from hsb_core.training.step import backward


@contextmanager
def set_to(count):
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@pytest.fixture
def small_parts(monkeypatch):
    """Cut even tiny work into parts, and share them among three threads."""
    monkeypatch.setattr(threads, "PART_FLOPS", 1e3)
    with set_to(3), threads.sharing():
        yield


def assert_near(found, exact, tolerance):
    for number, (a, b) in enumerate(zip(found, exact, strict=True)):
        assert a.shape == b.shape
        assert (a - b).norm() <= tolerance * b.norm() + 1e-6, number


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
@pytest.mark.parametrize(("batch", "channels", "side"), [(8, 8, 16), (6, 1, 5), (7, 12, 3), (4, 300, 2)])
def test_the_unit_is_batch_norm_then_a_shortcut_then_relu(batch, channels, side, dtype, tolerance, small_parts):
    torch.manual_seed(channels)
    ours = nn.BatchNorm2d(channels)
    nn.init.normal_(ours.weight)
    nn.init.normal_(ours.bias)
    theirs = copy.deepcopy(ours).double()
    shape = (batch, channels, side, side)
    x, shortcut, upstream = ((3 * torch.randn(shape) + torch.arange(side) / 4).to(dtype) for _ in range(3))
    inputs = [t.clone().requires_grad_() for t in (x, shortcut)], [t.double().requires_grad_() for t in (x, shortcut)]
    output = batch_norm.unit(None, ours, *inputs[0], relu=True)
    exact = (theirs(inputs[1][0]) + inputs[1][1]) * (output > 0)  # rounding must not flip a ReLU
    assert_near([output], [exact.relu()], tolerance)
    (output * upstream).sum().backward()
    (exact * upstream).sum().backward()
    assert_near(
        *([t.grad for t in (*x, *n.parameters())] for x, n in zip(inputs, (ours, theirs), strict=True)), tolerance
    )
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("stride", [1, 2])
def test_winograd_is_convolution_at_every_size(stride, small_parts):
    torch.manual_seed(stride)
    for height, width in itertools.product(range(1, winograd.MAX_SIDE + 1), repeat=2):
        x, weight = torch.randn(3, 5, height, width, requires_grad=True), torch.randn(7, 5, 3, 3, requires_grad=True)
        outputs = winograd.convolve(x, weight, stride), F.conv2d(x.double(), weight.double(), None, stride, 1)
        upstream = torch.randn(outputs[1].shape)
        assert_near(*([y, *torch.autograd.grad(y, [x, weight], upstream)] for y in outputs), 1e-5)


def gradients(model, x, y):
    loss = F.cross_entropy(model(x), y)
    return [loss.detach(), *backward(loss, list(model.parameters())), *(b.double() for b in model.buffers())]


@pytest.mark.parametrize("small", [0, 50_000])
def test_a_wide_resnet_has_torchvisions_gradients(small, monkeypatch):
    monkeypatch.setattr(kernels, "SMALL", small)  # our batch norm in every stage, or in the first two
    torch.manual_seed(0)
    ours, theirs = models.resnet18(3, 10, imagenet_stem=True), torchvision.models.resnet18(num_classes=10).double()
    ours.load_state_dict(dict(zip(ours.state_dict(), theirs.state_dict().values(), strict=True)))
    x, y = torch.randn(winograd.MIN_BATCH, 3, 32, 32), torch.randint(10, [winograd.MIN_BATCH])
    with set_to(2), threads.sharing(), kernels.applied(ours.to(memory_format=torch.channels_last)):
        found = gradients(ours, x, y)
    assert_near(found, gradients(theirs, x.double(), y), 0.03)  # rounding may flip a ReLU


class Unusual(nn.Module):
    """Biases, groups, dilation, a layer used twice, a hook, a computed weight, and a gradient within the loss."""

    def __init__(self):
        super().__init__()
        self.first, self.twice = nn.Conv2d(3, 4, 3, 2, 2, dilation=2), nn.Conv2d(4, 4, (3, 1), groups=2, padding=(1, 0))
        self.hooked, self.reflected = nn.Conv2d(4, 4, 1), nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect")
        self.normed, self.head = nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 4, 1)), nn.Linear(16, 5)

    def forward(self, x):
        x = x.clone().requires_grad_()
        y = self.twice(self.twice(self.first(x).tanh()).tanh())
        logits = self.head(self.normed(self.reflected(self.hooked(y))).flatten(2)).mean(1)
        (saliency,) = torch.autograd.grad(logits.square().sum(), x, create_graph=True)
        return logits * (1 + saliency.square().sum())


def test_an_own_model_keeps_its_gradients_and_its_own_methods(small_parts):
    torch.manual_seed(0)
    ours, x, y = Unusual(), torch.randn(8, 3, 8, 8), torch.randint(5, [8])
    theirs = copy.deepcopy(ours).double()
    for model in (ours, theirs):
        model.hooked.weight.register_hook(lambda gradient: 3 * gradient)
    with kernels.applied(ours):
        assert_near(gradients(ours, x, y), gradients(theirs, x.double(), y), 1e-4)
    assert not any("forward" in vars(layer) for layer in ours.modules())


@pytest.mark.parametrize("shape", [(1, 1), (4, 1)])
def test_a_strided_kernel_never_meets_implicit_padding_on_a_map_one_pixel_wide(shape, monkeypatch):
    """That is where oneDNN's bf16 gradient is uninitialised."""
    monkeypatch.setattr(products, "convolve", None)
    conv, x = nn.Conv2d(8, 16, 3, 2, 1), torch.randn(4, 8, *shape)
    with kernels.applied(conv):
        y = conv(x)
    assert y.grad_fn._saved_padding == (0, 0)
    torch.testing.assert_close(y, conv(x))


def test_the_caller_does_the_parts_that_no_helper_begins():
    stuck, release = threading.Event(), threading.Event()
    with set_to(2), threads.sharing():
        task = threads.Task(lambda: (stuck.set(), release.wait()))
        stuck.wait()
        assert threads.share(lambda _: threading.get_ident(), range(5)) == [threading.get_ident()] * 5
        release.set()
        threads.finish([task])
        with pytest.raises(ZeroDivisionError):
            threads.share(lambda k: 1 / k, range(5))


def small_network(channels, classes):
    return nn.Sequential(nn.Conv2d(channels, 8, 3), nn.BatchNorm2d(8), nn.Flatten(), nn.Linear(8 * 30 * 30, classes))


@pytest.mark.parametrize("model", ["resnet18", "mlp", small_network])
def test_a_result_does_not_depend_on_the_number_of_threads(model, monkeypatch):
    monkeypatch.setattr(threads, "PART_FLOPS", 1e4)
    settings = TINY | {"test_per_cell": 28, "lr": 0.01} | ({"width": None} if callable(model) else {})
    found = []
    for count in (1, 3):
        with set_to(count):
            libraries = threadpool_info()
            result = hsb.run("mnist-cifar", model, overrides=settings, retrain=True)
            assert (result.provenance["threads"], torch.get_num_threads()) == (count, count)
            assert all(library in threadpool_info() for library in libraries)
            weights = [tensor.numpy() for tensor in result.model().state_dict().values()]
            found.append([result.counts, weights, hsb.probes(result).to_numpy()])
    np.testing.assert_equal(*found)


@pytest.mark.skipif(loky.cpu_count(only_physical_cores=True) < 2, reason="needs two cores")
def test_the_default_follows_the_affinity_and_the_quota_and_a_users_setting_wins():
    code = """
import json, os, torch
from hsb_core.training.cpu import threads
counts = [threads.count()]
os.environ["LOKY_MAX_CPU_COUNT"] = "1"  # loky takes the least of this, the affinity and the quota
counts.append(threads.count())
torch.set_num_threads(os.cpu_count() + 1)
print(json.dumps([*counts, threads.count()]))"""
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    default, limited, own = json.loads(subprocess.check_output([sys.executable, "-c", code], env=env))
    assert (default >= 2, limited, own) == (True, 1, os.cpu_count() + 1)
