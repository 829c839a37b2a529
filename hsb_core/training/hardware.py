"""Chooses the device and the precision, and describes them."""

import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from hsb_core.environment import say
from hsb_core.errors import HSBError
from hsb_core.training.cpu import kernels, threads


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(name)
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= present[device.type]:
        raise HSBError(f"Device {name!r} was asked for, but PyTorch finds no such GPU here: use device cpu or auto.")
    return device


def native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    # oneDNN alone also says yes where it emulates bf16; the CPU flag alone ignores ONEDNN_MAX_CPU_ISA.
    return torch.cpu._is_avx512_bf16_supported() and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Hardware":
        chosen = _device(device)
        if precision == "bf16" and not native_bf16(chosen):
            say("This device has no native bf16, so precision=bf16 is emulated and can be tens of times slower.")
        return cls(chosen, precision if precision != "auto" else "bf16" if native_bf16(chosen) else "fp32")

    @property
    def graphs(self) -> bool:
        """Whether steps are replayed as CUDA graphs. GPUs before Volta, and MPS, take the plain path."""
        return self.device.type == "cuda" and torch.cuda.get_device_capability(self.device)[0] >= 7

    def autocast(self) -> AbstractContextManager[Any]:
        if self.precision == "fp32":
            return nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)  # a graph cannot hold the cache

    @contextmanager
    def session(self, model: torch.nn.Module | None = None) -> Iterator[None]:
        """Repeatable kernels on the chosen device, true fp32, and a plain error when memory runs out."""
        try:
            if self.device.type == "cuda":
                flags = torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False)
                with torch.cuda.device(self.device), flags:
                    yield
            else:
                with kernels.reusing_memory(), threads.sharing(), kernels.applied(model or torch.nn.Module()):
                    yield
        except torch.OutOfMemoryError:
            raise HSBError(f"{self.device} ran out of memory: lower width, batch_size or the data's size.") from None

    def describe(self) -> dict[str, Any]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else _cpu_name()
        return {"device": self.device.type, "hardware": name, "threads": threads.count(), "precision": self.precision}


def gpus() -> list[str]:
    return [f"cuda:{index}" for index in range(torch.cuda.device_count())]
