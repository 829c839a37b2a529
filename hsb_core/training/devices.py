"""Chooses the hardware. A GPU is used only once a few steps on it have agreed with the CPU's."""

import warnings
from functools import cache

import numpy as np
import torch

from hsb_core.data.coupling import Coupling
from hsb_core.data.user_sources import from_arrays
from hsb_core.environment import QUIET, say
from hsb_core.errors import HSBError, cause
from hsb_core.settings import stream
from hsb_core.training import loop, models
from hsb_core.training.hardware import Hardware

CPU = torch.device("cpu")
TRIAL = {"epochs": 3, "batch_size": 32, "train_per_class": 16, "image_size": 16, "width": 8, "lr": 0.001}
TOLERANCE = {"fp32": 0.05, "bf16": 0.7}  # of the distance that the weights move; a wrong gradient gives 1 or more


def _gpu(name: str) -> torch.device | None:
    """The GPU that `name` stands for, if PyTorch finds it."""
    with warnings.catch_warnings(record=True, action="always") as warned:  # an old driver only warns
        present = {"cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0}
    if warned and not present["cuda"]:
        say(f"Not using CUDA. {str(warned[0].message).splitlines()[0]}")
    present["mps"] = int(torch.backends.mps.is_available())
    wanted = map(torch.device, present if name == "auto" else [name])
    return next((device for device in wanted if (device.index or 0) < present[device.type]), None)


def _native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    # oneDNN alone also says yes where it emulates bf16; the CPU flag alone ignores ONEDNN_MAX_CPU_ISA.
    return torch.cpu._is_avx512_bf16_supported() and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _paths(device: torch.device, precision: str) -> list[Hardware]:
    """The ways to use a device, fastest first. GPUs before Volta, and MPS, have no graphs."""
    precisions = [precision] if precision != "auto" else ["bf16", "fp32"] if _native_bf16(device) else ["fp32"]
    has_graphs = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
    return [Hardware(device, p, graphs) for graphs in ([True, False] if has_graphs else [False]) for p in precisions]


@cache
def _trial(hardware: Hardware) -> np.ndarray:
    """How far three steps, at three rates, move each weight of a small ResNet with pooling."""
    noise = from_arrays(stream(0).integers(0, 256, (40, 16, 16, 3), np.uint8), np.arange(40) % 2)
    examples = Coupling([noise], [0, 1]).build(overrides=TRIAL)[0]
    network = models.build("resnet18-imagenet-stem", examples.shape, 2, examples.recipe, stream(0))
    start = torch.cat([p.detach().flatten() for p in network.parameters()])
    with hardware.session(network):
        loop.train(network, examples, examples.recipe, 0, hardware)
    return (torch.cat([p.detach().cpu().flatten() for p in network.parameters()]) - start).numpy()


@cache
def _trouble(hardware: Hardware) -> str:
    """Why this hardware cannot be trusted, if it cannot. bf16 would hide a small fault, so fp32 is tried too."""
    quiet = QUIET.set(True)
    try:
        exact = _trial(Hardware(CPU, "fp32"))
        for precision in dict.fromkeys(["fp32", hardware.precision]):
            moved = _trial(Hardware(hardware.device, precision, hardware.graphs))
            if not np.linalg.norm(moved - exact) <= TOLERANCE[precision] * np.linalg.norm(exact):
                return "its trial steps disagree with the CPU's"
        return ""
    except (RuntimeError, AssertionError, TypeError, HSBError) as error:  # such as a card with no kernels
        return f"its trial steps failed with {cause(error)}"
    finally:
        QUIET.reset(quiet)


@cache
def choose(device: str = "auto", precision: str = "auto") -> Hardware:
    """The fastest hardware that works. `auto` may end on the CPU; a device that is named works or is refused."""
    gpu = None if device == "cpu" else _gpu(device)
    if gpu is None and device not in ("auto", "cpu"):
        raise HSBError(f"Device {device!r} was asked for, but PyTorch finds no such GPU here: use device cpu or auto.")
    with warnings.catch_warnings(action="ignore"):  # the sentences below say what PyTorch would warn of
        paths = [*(_paths(gpu, precision) if gpu else []), _paths(CPU, precision)[0]]
        if gpu and device != "auto" and (trouble := _trouble(paths[0])):
            raise HSBError(f"Device {device!r} cannot be used, since {trouble}: use device auto or cpu.")
        chosen = next((path for path in paths[:-1] if not _trouble(path)), paths[-1])
    if chosen != paths[0]:
        say(f"Not using {paths[0]}, since {_trouble(paths[0])}; using {chosen}.")
    if chosen.precision == "bf16" and not _native_bf16(chosen.device):
        say("This device has no native bf16, so precision=bf16 is emulated and can be tens of times slower.")
    return chosen
