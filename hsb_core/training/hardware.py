"""A device with its precision, and the settings under which it computes."""

import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from hsb_core.errors import HSBError
from hsb_core.training.cpu import kernels, threads

_backends: Any = torch.backends
FLAGS = (  # repeatable kernels, and fp32 that is not silently TF32 or bf16
    (_backends.cudnn, "benchmark", False),
    (_backends.cudnn, "deterministic", True),
    (_backends.cudnn.conv, "fp32_precision", "ieee"),
    (_backends.cuda.matmul, "fp32_precision", "ieee"),
    (_backends.mkldnn.matmul, "fp32_precision", "ieee"),
)


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str
    graphs: bool = False  # whether steps are replayed as CUDA graphs

    def __str__(self) -> str:
        return f"{self.device} in {self.precision}" + " with graphs" * self.graphs

    def autocast(self) -> AbstractContextManager[Any]:
        if self.precision == "fp32":
            return nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16, cache_enabled=False)  # a graph cannot hold the cache

    @contextmanager
    def session(self, model: torch.nn.Module | None = None) -> Iterator[None]:
        """Compute on this device for a while, and leave PyTorch's settings and the model as they were."""
        with ExitStack() as stack:
            for owner, flag, value in FLAGS:
                stack.callback(setattr, owner, flag, getattr(owner, flag))
                setattr(owner, flag, value)
            stack.enter_context(threads.sharing())
            if self.device.type == "cuda":
                stack.enter_context(torch.cuda.device(self.device))
            elif self.device.type == "cpu" and model is not None and not self.graphs:
                stack.enter_context(kernels.reusing_memory())
                stack.enter_context(kernels.applied(model))
            try:
                yield
            except torch.OutOfMemoryError:
                raise HSBError(
                    f"{self.device} ran out of memory: lower width, batch_size or the data's size."
                ) from None

    def describe(self) -> dict[str, Any]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else _cpu_name()
        return {"device": self.device.type, "hardware": name, "threads": threads.count(), "precision": self.precision}
