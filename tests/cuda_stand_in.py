"""A stand-in for CUDA graphs on the CPU. Only torch.cuda's API for streams and graphs is replaced.

A capture records each operator with its tensors and Python scalars, and leaves memory as it found it. A replay calls
those operators on the same tensors, and none of the Python around them. Like CUDA, it refuses to wait for the host
during a capture. It says nothing of cuDNN, of streams or of speed.
"""

import gc
from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten
TO_HOST = {torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.cpu, torch.Tensor.__array__}
WAITS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten.lift_fresh, aten._unique2}


class CaptureError(RuntimeError):
    pass


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def layouts(group):
    return [[stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1] for x in group]


class NoHost(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func in TO_HOST:
            raise CaptureError(f"{func.__name__} needs the host during a capture")
        return func(*args, **kwargs or {})


class Graph(TorchDispatchMode):
    capturing, freed_in_capture, captures = False, False, 0

    def __init__(self):
        super().__init__()
        self.calls, self.before = [], {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        inputs = tensors((args, kwargs := kwargs or {}))
        masked = func.overloadpacket is aten.index and any(x.dtype == torch.bool for x in inputs[1:])
        if func.overloadpacket in WAITS or masked:
            raise CaptureError(f"{func} needs the host during a capture")
        if func.overloadpacket is aten._fused_sgd_ and any(layouts(g) != layouts(args[0]) for g in args[1:3] if g):
            raise CaptureError("CUDA's fused SGD needs gradients and momenta in the layout of their parameters")
        for storage in (x.untyped_storage() for x in inputs):  # batch norm writes its statistics undeclared
            if storage.data_ptr() not in self.before:
                self.before[storage.data_ptr()] = storage, storage.clone()
        outputs = func(*args, **kwargs)
        if not func.is_view:
            self.calls.append((func, args, kwargs, tensors(outputs)))
        return outputs

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, outputs in self.calls:
            for output, new in zip(outputs, tensors(func(*args, **kwargs)), strict=True):
                output.data.copy_(new)

    def __del__(self):
        Graph.freed_in_capture |= Graph.capturing


@contextmanager
def capture(graph, **_):
    Graph.capturing, Graph.freed_in_capture = True, False
    Graph.captures += 1
    try:
        with NoHost(), graph:
            yield
        if gc.isenabled():  # Python may collect at any allocation
            gc.collect()
    finally:
        Graph.capturing = False
    for storage, before in graph.before.values():
        storage.copy_(before)
    graph.before.clear()
    if Graph.freed_in_capture:
        raise CaptureError("a graph was freed during another's capture")


def install(monkeypatch):
    fakes = {"Stream": Mock, "current_stream": Mock, "stream": nullcontext, "CUDAGraph": Graph, "graph": capture}
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    monkeypatch.setattr(Graph, "captures", 0)
