"""The choice of hardware, with the CPU and the graph stand-in playing the GPU."""

import warnings
from dataclasses import replace
from functools import partial

import cuda_stand_in
import pytest
import torch
from conftest import TINY
from trainers import CPU

import hsb_core as hsb
from hsb_core.training import devices, models
from hsb_core.training.step import Step

PLAYED = torch.device("cpu", 0)  # unequal to the plain CPU, so that the two can be told apart
EAGER = replace(CPU, device=PLAYED)
GRAPHS = replace(EAGER, graphs=True)


@pytest.fixture(autouse=True)
def forget():
    yield
    for function in (devices.choose, devices._trouble, devices._trial):
        function.cache_clear()


@pytest.fixture
def said(monkeypatch):
    """The sentences said by a machine with a played GPU."""
    cuda_stand_in.install(monkeypatch)
    devices.choose.cache_clear()
    monkeypatch.setattr(devices, "_gpu", lambda name: PLAYED)
    monkeypatch.setattr(devices, "_paths", lambda device, _: [GRAPHS, EAGER] if device == PLAYED else [CPU])
    monkeypatch.setattr(devices, "say", (sentences := []).append)
    return sentences


def on_the_played_gpu(monkeypatch, fault):
    move_to = models.Network.move_to
    monkeypatch.setattr(models.Network, "move_to", lambda self, to: fault(self) if to == PLAYED else move_to(self, to))


def test_a_sound_gpu_is_used_with_graphs_and_tried_once(said):
    assert devices.choose() == devices.choose("cuda") == GRAPHS
    assert (said, cuda_stand_in.Graph.captures) == ([], 1)


def test_sound_bf16_passes_the_trial():
    assert devices._trouble(replace(CPU, precision="bf16")) == ""


def test_a_graph_with_a_frozen_rate_gives_way_to_eager_steps(said, monkeypatch):
    monkeypatch.setattr(Step, "set_lr", lambda self, lr: None if self.graph else setattr(self, "lr", lr))
    assert devices.choose() == EAGER
    assert said == [f"Not using {GRAPHS}, since its trial steps disagree with the CPU's; using {EAGER}."]


def wrong_pooling_gradient(network):
    network.body.stem[3].register_full_backward_hook(lambda _, gradients, __: (gradients[0].flip(2),))
    network.body.stem.forward = lambda x: torch.nn.Sequential.forward(network.body.stem, x).clone()


def no_kernels(network):
    raise RuntimeError("CUDA error: no kernel image is available")


@pytest.mark.parametrize(("fault", "cause"), [(wrong_pooling_gradient, "disagree"), (no_kernels, "no kernel image")])
def test_auto_leaves_a_faulty_gpu_for_the_cpu_and_a_named_one_is_refused(fault, cause, said, monkeypatch, home):
    on_the_played_gpu(monkeypatch, fault)
    with pytest.raises(hsb.HSBError, match=f"Device 'cuda' cannot be used, since .*{cause}"):
        hsb.run("mnist-cifar", overrides=TINY, device="cuda")
    assert not list(home.rglob("*.npz"))
    assert hsb.run("mnist-cifar", overrides=TINY).origin == "trained"
    assert (devices.choose("auto", "auto"), len(said), cause in said[0]) == (CPU, 1, True)


@pytest.mark.parametrize(("isa", "flag", "expected"), [(1, 1, "bf16"), (1, 0, "fp32"), (0, 1, "fp32")])
def test_auto_precision_is_bf16_only_where_native(isa, flag, expected, monkeypatch):
    devices.choose.cache_clear()
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: isa)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: flag)
    assert devices.choose("cpu").precision == expected


def test_an_old_driver_gives_a_sentence_and_no_warning(monkeypatch, recwarn):
    devices.choose.cache_clear()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn("The driver is too old.", stacklevel=1))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(devices, "say", (sentences := []).append)
    assert devices.choose().device.type == "cpu"
    assert (sentences, list(recwarn)) == (["Not using CUDA. The driver is too old."], [])


def test_fp32_is_true_fp32_whatever_the_user_has_set_and_their_setting_returns(request):
    flags = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)
    for owner in flags:
        request.addfinalizer(partial(setattr, owner, "fp32_precision", owner.fp32_precision))
        owner.fp32_precision = "tf32"
    with CPU.session():
        assert [owner.fp32_precision for owner in flags] == ["ieee", "ieee"]
    assert [owner.fp32_precision for owner in flags] == ["tf32", "tf32"]


def test_mps_gets_the_plain_layout(monkeypatch):
    network = models.Network(models.resnet18(3, 2, 4), 3, torch.channels_last, True)
    monkeypatch.setattr(network, "to", lambda device: None)
    network.move_to(torch.device("mps"))
    seen = []
    network.body.stage1.register_forward_hook(lambda _, x, y: seen.append(y.is_contiguous()))
    network(torch.zeros(2, 3, 8, 8, dtype=torch.uint8))
    assert seen == [True]
    assert all(parameter.is_contiguous() for parameter in network.parameters())
