"""Gives a plain model's layers the CPU's kernels for a while. Its weights and its mathematics stay as they are."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from hsb_core.training.cpu import batch_norm, products, threads, winograd
from hsb_core.training.models import Block, Stem

SMALL, WIDE = 2**19, 16  # PyTorch's own batch norm is the faster one on fewer values, if it has this many channels


def _one_pixel_stride(conv: nn.Conv2d, x: Tensor) -> bool:
    """In bf16, oneDNN leaves part of the weight gradient unset where a strided kernel meets only padding."""
    return conv.stride != (1, 1) and min(x.shape[2:]) == 1


def _conv(conv: nn.Conv2d, x: Tensor) -> Tensor:
    if x.ndim != 4 or conv.padding_mode != "zeros" or isinstance(conv.padding, str):
        return nn.Conv2d.forward(conv, x)
    if winograd.pays(conv, x):
        return winograd.convolve(x, conv.weight, conv.stride[0])
    if _one_pixel_stride(conv, x):
        height, width = conv.padding
        padded = F.pad(x, (width, width, height, height))
        return F.conv2d(padded, conv.weight, conv.bias, conv.stride, 0, conv.dilation, conv.groups)
    y = products.convolve(conv, x)
    return y if conv.bias is None else y.add_(conv.bias.to(y.dtype)[:, None, None])


def _linear(linear: nn.Linear, x: Tensor) -> Tensor:
    if threads.parts(2 * x.numel() * linear.out_features) == 1:
        return nn.Linear.forward(linear, x)
    y = products.product(products.cast(x).reshape(-1, x.shape[-1]), products.cast(linear.weight).mT)
    return (y if linear.bias is None else y + products.cast(linear.bias)).view(*x.shape[:-1], -1)


def _unit(conv: Any, norm: Any, x: Tensor, shortcut: Tensor | None = None, relu: bool = True) -> Tensor:
    values = x.numel() // conv.in_channels * conv.out_channels // conv.stride[0] ** 2
    if values < SMALL and conv.out_channels >= WIDE:
        y = norm(conv(x))
        y = y if shortcut is None else y.add_(shortcut)
        return y.relu_() if relu else y
    if winograd.pays(conv, x) or _one_pixel_stride(conv, x):
        return batch_norm.unit(None, norm, conv(x), shortcut, relu)
    return batch_norm.unit(conv, norm, products.cast(x), shortcut, relu)


def _stem(stem: Stem, x: Tensor) -> Tensor:
    if not stem.training:
        return Stem.forward(stem, x)
    conv, norm, _, *pooling = stem
    y = _unit(conv, norm, x)
    return pooling[0](y) if pooling else y


def _block(block: Block, x: Tensor) -> Tensor:
    if not block.training:
        return Block.forward(block, x)
    first, first_norm, _, second, second_norm = block.residual
    shortcut = x
    if len(block.shortcut):
        subsample, conv, norm = block.shortcut
        shortcut = _unit(conv, norm, subsample(x), relu=False)
    return _unit(second, second_norm, _unit(first, first_norm, x), shortcut)


KERNELS: dict[type, Callable[[Any, Tensor], Tensor]] = {
    nn.Conv2d: _conv,
    nn.Linear: _linear,
    Stem: _stem,
    Block: _block,
}


@contextmanager
def applied(model: nn.Module) -> Iterator[None]:
    layers = [layer for layer in model.modules() if type(layer) in KERNELS and "forward" not in vars(layer)]
    for layer in layers:
        layer.forward = partial(KERNELS[type(layer)], layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Keep glibc from handing large freed tensors back to the kernel, which would zero them again at every step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, trim_threshold, mmap_threshold, mmap_max = ctypes.CDLL(None), -1, -3, -4
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, 2**31 - 1)
    try:
        yield
    finally:  # the values that glibc settles on by itself
        libc.mallopt(mmap_max, 65536)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 64 << 20)
        libc.malloc_trim(0)
