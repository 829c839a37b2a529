"""A ResNet's unit in training: convolution, batch norm, shortcut and ReLU, on parts of the batch that threads share.

PyTorch's channels-last batch norm works on one pixel at a time, which leaves the vector units idle when channels are
few. Here the same kernels run on rows of many pixels, and the columns of each channel are combined afterwards. The
mathematics is that of `nn.BatchNorm2d`. Vectors of one value a channel are NumPy's, whose calls cost less.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hsb_core.training.cpu.products import conv_flops, conv_function, conv_gradients
from hsb_core.training.cpu.threads import parts, share

ROW = 256  # values a row, at most
FLOPS_A_VALUE = 50  # the arithmetic that takes as long as normalising one value
aten = torch.ops.aten


def _rows(x: Tensor, count: int) -> tuple[Tensor, ...]:
    """A channels-last tensor's memory, as `count` matrices of [row, pixels × channels]."""
    channels = x.shape[1]
    width = channels * math.gcd(x.numel() // channels // count, max(1, ROW // channels))
    return x.as_strided((count, x.numel() // count // width, width), (x.numel() // count, width, 1)).unbind()


def _widened(rows: Tensor, *vectors: np.ndarray) -> tuple[Tensor, ...]:
    wide = np.array(vectors)[:, None].repeat(rows.shape[1] // len(vectors[0]), 1)
    return tuple(map(torch.from_numpy, wide.reshape(len(vectors), -1)))


def _by_channel(results: list[tuple[Tensor, ...]], channels: int) -> np.ndarray:
    """Each part's last two results, which are by column, as [result, part × pixel, channel]."""
    columns = [[part[k].numpy() for part in results] for k in (-2, -1)]
    return np.array(columns).reshape(2, -1, channels)


def _affine(rows: Tensor, affine: Sequence[Tensor], out: Tensor) -> Tensor:
    """`rows * scale + shift`, computed in fp32 whatever the type of the rows."""
    scale, shift = affine
    if rows.dtype == torch.float32:
        return torch.addcmul(shift, rows, scale, out=out)
    identity, unused = (torch.zeros_like(scale), torch.ones_like(scale)), (torch.empty(0), torch.empty(0))
    return torch.native_batch_norm(rows, scale, shift, *identity, False, 0, 0, out=(out, *unused))[0]


def _moments(y: Tensor) -> tuple[Tensor, ...]:
    """`y`, its rows, and the mean and variance of each column."""
    (rows,) = _rows(y.contiguous(memory_format=torch.channels_last), 1)
    in_fp32 = None if y.dtype == torch.float32 else torch.zeros(rows.shape[1])  # sets the type of the results
    return y, rows, *torch.batch_norm_update_stats(rows, in_fp32, in_fp32, 0)


class _Unit(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor | None, gamma: Tensor, beta: Tensor, *rest: Any) -> Tensor:
        shortcut, conv, norm, relu = rest
        convolve = torch.detach if weight is None else conv_function(conv, weight.to(x.dtype))
        count = math.gcd(len(x), parts(conv_flops(conv, x) if conv else FLOPS_A_VALUE * x.numel()))
        measured = share(lambda part: _moments(convolve(part)), x.chunk(count))
        ys = [part[1] for part in measured]
        out = torch.empty(len(x), *measured[0][0].shape[1:], dtype=x.dtype, memory_format=torch.channels_last)

        n, (means, variances) = out.numel() // out.shape[1], _by_channel(measured, out.shape[1])
        mean = means.sum(0) / len(means)
        var = (variances + (means - mean) ** 2).sum(0) / len(means)
        for running, value in ((norm.running_mean.numpy(), mean), (norm.running_var.numpy(), var * (n / (n - 1)))):
            running += norm.momentum * (value - running)
        norm.num_batches_tracked.numpy()[()] += 1

        scale = gamma.numpy() / np.sqrt(var + norm.eps)
        affine, outs = _widened(ys[0], scale, beta.numpy() - mean * scale), _rows(out, count)
        added = None if shortcut is None else _rows(shortcut.contiguous(memory_format=torch.channels_last), count)

        def normalise(k: int) -> None:
            _affine(ys[k], affine, outs[k])
            if added:
                outs[k].add_(added[k])
            if relu:
                outs[k].relu_()

        share(normalise, range(count))
        ctx.save_for_backward(x, weight, out, *ys)
        ctx.constants = conv, relu, scale, mean, var, norm.eps, n
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out, *ys = ctx.saved_tensors
        conv, relu, scale, mean, var, eps, n = ctx.constants
        grad, d_y, count = grad.contiguous(memory_format=torch.channels_last), torch.empty_like(out), len(ys)
        grads, outs, d_ys = _rows(grad, count), _rows(out, count), _rows(d_y, count)
        constants = (*_widened(ys[0], scale, mean, var), None, None, False, eps, (False, True, True))

        def sums(k: int) -> tuple[Tensor, ...]:
            if relu:  # in place: in a ResNet no other layer reads this gradient
                aten.threshold_backward.grad_input(grads[k], outs[k], 0, grad_input=grads[k])
            return aten.native_batch_norm_backward.default(grads[k], ys[k], *constants)

        d_gamma, d_beta = _by_channel(share(sums, range(count)), len(mean)).sum(1)
        if grad.dtype != torch.float32:  # the three terms below must round it alike
            scale = torch.from_numpy(scale).to(grad.dtype).float().numpy()
        of_y = scale * d_gamma / (-n * np.sqrt(var + eps))
        *affine, of_grad = _widened(ys[0], of_y, scale * d_beta / -n - of_y * mean, scale)
        share(lambda k: _affine(ys[k], affine, d_ys[k]).addcmul_(grads[k], of_grad.to(grad.dtype)), range(count))

        inputs = conv_gradients(conv, x, weight, d_y, ctx.needs_input_grad) if conv else (d_y, None)
        of_shortcut = grad if ctx.needs_input_grad[4] else None
        return *inputs, torch.from_numpy(d_gamma), torch.from_numpy(d_beta), of_shortcut, None, None, None


def unit(conv: nn.Conv2d | None, norm: nn.BatchNorm2d, x: Tensor, shortcut: Tensor | None, relu: bool) -> Tensor:
    """`relu(norm(conv(x)) + shortcut)`, without the steps that are None or False."""
    return _Unit.apply(x, conv.weight if conv else None, norm.weight, norm.bias, shortcut, conv, norm, relu)
