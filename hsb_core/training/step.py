"""One SGD step with no host sync, shared by the image and slab loops. On CUDA it is a replayed graph."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor
from torch.optim.sgd import sgd

from hsb_core.training.hardware import Hardware

WARM_UP_STEPS = 3


class Step:
    """Calling it with a batch's indices minimises `loss(indices)` by one step.

    `also_changed` lists the other tensors that `loss` writes to, so that a graph's warm-up can be undone.
    """

    def __init__(
        self,
        loss: Callable[[Tensor], Tensor],
        parameters: Iterable[Tensor],
        hardware: Hardware,
        *,
        lr: float,
        momentum: float,
        weight_decay: float,
        graph: bool,
        also_changed: Iterable[Tensor] = (),
    ) -> None:
        self.loss, self.hardware, self.graph = loss, hardware, graph
        self.momentum, self.weight_decay = momentum, weight_decay
        self.parameters = [p for p in parameters if p.requires_grad]
        # Zeros give the same first step as SGD's lazy buffers, and exist before any capture.
        self.velocities = [torch.zeros_like(p) for p in self.parameters]
        self.state = [*self.parameters, *self.velocities, *also_changed]
        self.lr: float | Tensor = torch.tensor(lr, device=hardware.device) if graph else lr
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def set_lr(self, lr: float) -> None:
        self.lr = self.lr.fill_(lr) if isinstance(self.lr, Tensor) else lr

    def __call__(self, indices: Tensor) -> None:
        if not self.graph:
            return self.eager(indices)
        if indices.shape not in self.graphs:  # the short last batch gets a graph of its own
            self.graphs[indices.shape] = self.capture(indices.clone())
        graph, slot = self.graphs[indices.shape]
        slot.copy_(indices)
        graph.replay()

    def eager(self, indices: Tensor) -> None:
        with torch.enable_grad():
            with self.hardware.autocast():
                loss = self.loss(indices)
            loss.backward()
        live = [(p, p.grad, v) for p, v in zip(self.parameters, self.velocities, strict=True) if p.grad is not None]
        parameters, gradients, velocities = map(list, zip(*live, strict=True))
        with torch.no_grad():  # the functional form spares the seconds that torch.optim.SGD spends on imports
            sgd(
                parameters,
                gradients,
                velocities,
                fused=self.hardware.device.type != "mps",
                lr=self.lr,
                momentum=self.momentum,
                weight_decay=self.weight_decay,
                dampening=0.0,
                nesterov=False,
                maximize=False,
            )
        for parameter in parameters:
            parameter.grad = None

    def warm_up(self, indices: Tensor) -> None:
        """Let the libraries choose kernels and allocate, then undo every change."""
        saved = [tensor.detach().clone() for tensor in self.state]
        for _ in range(WARM_UP_STEPS):
            self.eager(indices)
        with torch.no_grad():
            for tensor, before in zip(self.state, saved, strict=True):
                tensor.copy_(before)

    def capture(self, slot: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self.warm_up(slot)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
            self.eager(slot)  # recorded, not run
        return graph, slot
