"""3×3 convolutions of small maps with many channels on the CPU, with fewer multiplications.

Along one axis, a tile of outputs is `combine @ ((kernel @ taps) * (spread @ inputs))`. Winograd's choice of these
matrices gets four outputs from six products, not twelve (Lavin and Gray, 2016). Over two axes that is a quarter of
the work, and each product is a matrix product over the channels. Taps that meet only padding are never multiplied.
The mathematics is that of `nn.Conv2d`; the results differ by rounding.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from hsb_core.training.cpu.products import product

POINTS = (0, 1, -1, 0.5, -2)  # with infinity, where the polynomials are evaluated
MAX_SIDE, MIN_BATCH = 16, 32  # the weights' transform grows with the side, and a small batch does not repay it
CHANNELS_PER_SIDE = {1: 8, 2: 32}  # by stride; fewer channels do not repay the map's transform
MIN_ROW = 512  # channels × side; a smaller layer has too little work to share among threads

Matrices = tuple[np.ndarray, np.ndarray, np.ndarray]  # spread, kernel, combine


def _powers(count: int) -> np.ndarray:
    """Evaluates a polynomial with `count` coefficients at each point."""
    return np.vstack([np.vander(POINTS, count, increasing=True), np.eye(count)[-1]])


def _tile(length: int, stride: int) -> Matrices:
    if stride > 1 or length == 1:  # the plain sum of three products
        return np.eye(3), np.eye(3), np.ones((1, 3))
    if length == 2:  # Karatsuba's three products, since both ends are padding
        spread, kernel = [[0, 1, 1, 0], [0, 0, 1, 0], [0, 1, 0, 0]], [[0, 1, 0], [0, -1, 1], [1, -1, 0]]
        return np.array(spread), np.array(kernel), np.array([[1, 1, 0], [1, 0, 1]])
    return np.linalg.inv(_powers(6)).T, _powers(3), _powers(4).T


@cache
def _axis(length: int, stride: int) -> list[np.ndarray]:
    """A tile's matrices laid along a padded axis: [product × tile, input], [product, tap], [output, product × tile]."""
    spread, kernel, combine = _tile(length, stride)
    outputs, size = -(-length // stride), len(combine)
    tiles = -(-outputs // size)
    spreads = np.zeros((len(spread), tiles, tiles * size * stride + 2))
    combines = np.zeros((tiles * size, len(spread), tiles))
    for tile in range(tiles):
        spreads[:, tile, tile * size * stride :][:, : spread.shape[1]] = spread
        combines[tile * size : (tile + 1) * size, :, tile] = combine
    spreads = spreads[:, :, 1 : length + 1]
    live = spreads.any((1, 2))
    matrices = spreads[live].reshape(-1, length), kernel[live], combines[:outputs, live].reshape(outputs, -1)
    return [np.ascontiguousarray(matrix, np.float32) for matrix in matrices]


def _each(matrix: Tensor, stack: Tensor) -> Tensor:
    return product(matrix.expand(len(stack), -1, -1), stack)


def convolve(x: Tensor, weight: Tensor, stride: int) -> Tensor:
    """`conv2d(x, weight, stride=stride, padding=1)` for a 3×3 kernel, channels last."""
    batch, channels, height, width = x.shape
    spread_h, kernel_h, combine_h = map(torch.from_numpy, _axis(height, stride))
    spread_w, kernel_w, combine_w = map(torch.from_numpy, _axis(width, stride))
    rows = len(spread_h)
    kernel = torch.kron(kernel_h.repeat_interleave(rows // len(kernel_h), 0), kernel_w)  # anew for each row of tiles
    taps = _each(kernel, weight.permute(0, 2, 3, 1).flatten(1, 2)).transpose(0, 1)  # [product, out, in]
    x = product(spread_h, x.permute(2, 3, 0, 1).reshape(height, -1))
    x = _each(spread_w, x.view(rows, width, -1)).view(len(taps), -1, channels)  # [product, tile × batch, in]
    y = product(x, taps.mT).view(rows, len(spread_w), -1)
    y = product(combine_h, _each(combine_w, y).flatten(1)).view(len(combine_h), len(combine_w), batch, -1)
    return y.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def pays(conv: nn.Conv2d, x: Tensor) -> bool:
    """Whether `convolve` computes this layer, and faster than PyTorch does."""
    side, stride = max(x.shape[2:]), conv.stride[0]
    plain = (conv.kernel_size, conv.padding, conv.dilation, conv.groups, conv.bias) == ((3, 3), (1, 1), (1, 1), 1, None)
    if not plain or conv.stride not in ((1, 1), (2, 2)) or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        return False
    wide = conv.in_channels >= max(CHANNELS_PER_SIDE[stride] * side, MIN_ROW / side)
    channels_last = conv.weight.is_contiguous(memory_format=torch.channels_last)  # as the output will be
    return wide and channels_last and side <= MAX_SIDE and len(x) >= MIN_BATCH
