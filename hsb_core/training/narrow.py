"""Batch norm for few channels on the CPU.

PyTorch's channels-last kernels work on one pixel at a time. With 8 channels that leaves the vector units idle,
and the threads' sums share a cache line, so two threads can be slower than one. Here the same kernels run on rows of
many pixels, and the columns of each channel are combined afterwards. The mathematics is that of `nn.BatchNorm2d`.
"""

from typing import Any

import torch
from torch import Tensor, nn

ROW = 256  # values a row
MAX_CHANNELS = 8


def _rows(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).reshape(-1, ROW)


def _like(x: Tensor) -> tuple[Tensor, Tensor]:
    """An empty channels-last tensor like `x`, and its rows."""
    out = torch.empty_like(x, memory_format=torch.channels_last)
    return out, _rows(out)


class _Normalise(torch.autograd.Function):
    """Normalises by the batch's own `mean` and `var`, and differentiates through them."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, eps: float) -> Tensor:
        ctx.save_for_backward(x, weight, mean, var)
        ctx.eps = eps
        scale = weight * (var + eps).rsqrt()
        out, rows = _like(x)
        shift, scale = torch.stack([bias - mean * scale, scale]).repeat(1, ROW // len(mean))
        torch.addcmul(shift, _rows(x), scale, out=rows)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mean, var = ctx.saved_tensors
        pixels, n, dy = ROW // len(mean), x.numel() // len(mean), _rows(grad)
        wide = torch.stack([weight, mean, var]).repeat(1, pixels)
        sums = torch.ops.aten.native_batch_norm_backward(dy, _rows(x), *wide, None, None, False, ctx.eps, [0, 1, 1])
        d_weight, d_bias = (column_sums.view(pixels, -1).sum(0) for column_sums in sums[1:])
        inverse = (var + ctx.eps).rsqrt()
        of_dy, of_x = weight * inverse, -weight * inverse**2 * d_weight / n
        constant, of_x, of_dy = torch.stack([-of_dy * d_bias / n - of_x * mean, of_x, of_dy]).repeat(1, pixels)
        d_x, rows = _like(x)
        torch.addcmul(constant, _rows(x), of_x, out=rows).addcmul_(dy, of_dy)
        return d_x, d_weight, d_bias, None, None, None


class BatchNorm(nn.BatchNorm2d):
    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def forward(self, x: Tensor) -> Tensor:
        channels = self.num_features
        narrow = channels <= MAX_CHANNELS and ROW % channels == 0 and x.numel() % ROW == 0
        if not (self.training and narrow and x.is_cpu and x.dtype == torch.float32):
            return super().forward(x)
        with torch.no_grad():
            means, variances = (s.view(-1, channels) for s in torch.batch_norm_update_stats(_rows(x), None, None, 0))
            mean, n = means.mean(0), x.numel() // channels
            var = variances.mean(0) + means.var(0, correction=0)
            self.running_mean.lerp_(mean, self.momentum)
            self.running_var.lerp_(var * n / (n - 1), self.momentum)
            self.num_batches_tracked += 1
        return _Normalise.apply(x, self.weight, self.bias, mean, var, self.eps)
