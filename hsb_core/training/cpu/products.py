"""Matrix products and convolutions, cut into parts that threads share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from hsb_core.training.cpu.threads import Task, finish, parts, share

_postponed: ContextVar[list[tuple[Tensor, Task[Tensor]]] | None] = ContextVar("postponed", default=None)


def cast(x: Tensor) -> Tensor:
    """What autocast would make of a product's input. Helper threads have no autocast."""
    return x.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else x


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    count = parts(2 * a.numel() * b.shape[-1])
    if count == 1 or torch.is_grad_enabled():
        return a @ b
    out = a.new_empty(*a.shape[:-1], b.shape[-1])
    if a.ndim == 3:
        pieces = zip(a.chunk(count), b.chunk(count), out.chunk(count), strict=True)
    elif len(a) > b.shape[1]:
        pieces = zip(a.chunk(count), [b] * count, out.chunk(count), strict=False)
    else:
        pieces = zip([a] * count, b.chunk(count, 1), out.chunk(count, 1), strict=False)
    share(lambda piece: torch.matmul(piece[0], piece[1], out=piece[2]), pieces)
    return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)
        ctx.transposed = b.stride(-1) != 1  # the gradient gets the same layout, which spares a copy
        return _multiply(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        of_a = None if b is None else _multiply(grad, b.mT)
        return of_a, None if a is None else _multiply(grad.mT, a).mT if ctx.transposed else _multiply(a.mT, grad)


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, for two matrices or two stacks of them."""
    return _Product.apply(a, b)


@contextmanager
def postponing_weight_gradients() -> Iterator[None]:
    """Leave the convolutions' weight gradients to the helpers during a backward pass, which never needs them."""
    postponed: list[tuple[Tensor, Task[Tensor]]] = []
    token = _postponed.set(postponed)
    try:
        yield
    finally:
        _postponed.reset(token)
    with torch.no_grad():
        for (weight, _), gradient in zip(postponed, finish([task for _, task in postponed]), strict=True):
            weight.grad = gradient if weight.grad is None else weight.grad.add_(gradient)


def conv_flops(conv: nn.Conv2d, x: Tensor) -> float:
    return 2 * x.numel() / conv.in_channels * conv.weight.numel() / (conv.stride[0] * conv.stride[1])


def conv_function(conv: nn.Conv2d, weight: Tensor) -> Callable[[Tensor], Tensor]:
    return lambda x: torch.conv2d(x, weight, None, conv.stride, conv.padding, conv.dilation, conv.groups)


def conv_gradients(
    conv: nn.Conv2d, x: Tensor, weight: Tensor, grad: Tensor, needed: tuple[bool, ...]
) -> tuple[Tensor | None, Tensor | None]:
    """The gradients of the input and of the weight. A postponed one is None, and reaches `weight.grad` later."""
    geometry = (conv.stride, conv.padding, conv.dilation, False, (0, 0), conv.groups)
    kernel, postponed = weight.to(x.dtype), _postponed.get()

    def backward(grad: Tensor, x: Tensor, *wanted: bool) -> tuple[Tensor, Tensor]:
        return torch.ops.aten.convolution_backward.default(grad, x, kernel, None, *geometry, (*wanted, False))[:2]

    if postponed is None or torch.is_grad_enabled() or not weight.is_leaf or weight._backward_hooks:
        return backward(grad, x, *needed[:2])  # a model that does its own differentiation gets the plain one
    if needed[1]:
        postponed.append((weight, Task(lambda: torch.empty_like(weight).copy_(backward(grad, x, False, True)[1]))))
    if not needed[0]:
        return None, None
    count = parts(conv_flops(conv, x) / 16)  # the helpers have the weights to do, so only large work is cut
    if count == 1:
        return backward(grad, x, True, False)
    pieces = zip(grad.chunk(count), x.chunk(count), strict=True)
    return torch.cat(share(lambda piece: backward(*piece, True, False)[0], pieces)), None


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, conv: nn.Conv2d) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.conv = conv
        pieces = share(conv_function(conv, weight.to(x.dtype)), x.chunk(parts(conv_flops(conv, x))))
        return torch.cat(pieces) if len(pieces) > 1 else pieces[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        return *conv_gradients(ctx.conv, x, weight, grad, ctx.needs_input_grad), None


def convolve(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """`conv(x)`, without the bias."""
    return _Convolution.apply(cast(x), conv.weight, conv)
