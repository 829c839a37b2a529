"""One optimiser step with no host sync, shared by the image and slab loops. On CUDA it is a replayed graph."""

import gc
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from hsb_core.training.cpu.products import postponing_weight_gradients
from hsb_core.training.optimisers import OPTIMISERS, Rates

WARM_UP_STEPS = 3
Gradients = Callable[[Tensor], Sequence[Tensor | None]]  # a batch's indices -> one for each parameter

_capturing = threading.Lock()


def backward(loss: Tensor, parameters: Sequence[Tensor]) -> list[Tensor | None]:
    """The gradient of each parameter, or None for one that the loss does not use."""
    with postponing_weight_gradients():
        loss.backward()
    gradients = [parameter.grad for parameter in parameters]
    for parameter in parameters:
        parameter.grad = None
    return gradients


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A capture is spoiled by another capture, and by a dead graph that is freed while it runs."""
    with _capturing:
        collecting = gc.isenabled()
        gc.collect()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


class Step:
    """Calling it moves the parameters one step down `gradients(batch)`, which must be the same function every time.

    `also_changed` lists the other tensors that the function writes to, so that a graph's warm-up can be undone. The
    function is not kept, so that its owner and the graphs are freed as soon as training ends.
    """

    def __init__(
        self,
        parameters: list[Tensor],
        rates: Rates,
        graph: bool,
        also_changed: Iterable[Tensor] = (),
        optimiser: str = "sgd",
    ) -> None:
        self.parameters, self.rates, self.graph = parameters, rates, graph
        starts, self.update = OPTIMISERS[optimiser]
        self.slots = {name: [start(p) for p in parameters] for name, start in starts.items()}
        self.kept = {f"{name}/{i}": tensor for name, slot in self.slots.items() for i, tensor in enumerate(slot)}
        self.state = [*self.parameters, *self.kept.values(), *also_changed]
        self.lr: float | Tensor = torch.tensor(rates.lr, device=parameters[0].device) if graph else rates.lr
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def set_lr(self, lr: float) -> None:
        self.lr = self.lr.fill_(lr) if isinstance(self.lr, Tensor) else lr

    def __call__(self, gradients: Gradients, batch: Tensor) -> None:
        if not self.graph:
            return self.eager(gradients, batch)
        if batch.shape not in self.graphs:  # the short last batch gets a graph of its own
            self.graphs[batch.shape] = self.capture(gradients, batch.clone())
        graph, slot = self.graphs[batch.shape]
        slot.copy_(batch)
        graph.replay()

    def eager(self, gradients: Gradients, batch: Tensor) -> None:
        rows = zip(self.parameters, gradients(batch), *self.slots.values(), strict=True)
        columns = zip(*(row for row in rows if row[1] is not None), strict=True)
        with torch.no_grad():
            self.update(self.rates, self.lr, *map(list, columns))

    def warm_up(self, gradients: Gradients, batch: Tensor) -> None:
        """Let the libraries choose kernels and allocate, then undo every change."""
        saved = [tensor.detach().clone() for tensor in self.state]
        for _ in range(WARM_UP_STEPS):
            self.eager(gradients, batch)
        with torch.no_grad():
            for tensor, before in zip(self.state, saved, strict=True):
                tensor.copy_(before)

    def capture(self, gradients: Gradients, slot: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        with _undisturbed():
            side = torch.cuda.Stream()
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                self.warm_up(gradients, slot)
            torch.cuda.current_stream().wait_stream(side)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                self.eager(gradients, slot)  # recorded, not run
        return graph, slot
