"""Four corruptions of Hendrycks and Dietterich (2019), with the CIFAR-10-C constants, on whole batches.

Each takes floats in [0, 1] as NCHW, a severity from 1 to 5, and the images' random streams.
"""

import numpy as np

from hsb_core.data.levels import Streams


def gaussian_noise(x: np.ndarray, severity: int, streams: Streams) -> np.ndarray:
    sigma = (0.04, 0.06, 0.08, 0.09, 0.10)[severity - 1]
    return x + sigma * np.stack([rng.standard_normal(x.shape[1:], np.float32) for rng in streams()])


def defocus_kernel(severity: int) -> np.ndarray:
    """A normalised disk smoothed by a 3×3 Gaussian, on the 5×5 grid that holds the largest of them."""
    radius, sigma = ((0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1))[severity - 1]
    i = np.arange(-2, 3)
    disk = i[:, None] ** 2 + i**2 <= radius**2
    gaussian = np.exp(-(i[1:-1] ** 2) / (2 * sigma**2))
    kernel = np.apply_along_axis(np.convolve, 0, disk.astype(float), gaussian, "same")
    kernel = np.apply_along_axis(np.convolve, 1, kernel, gaussian, "same")
    return kernel / kernel.sum()


def defocus_blur(x: np.ndarray, severity: int, streams: Streams) -> np.ndarray:
    height, width = x.shape[2:]
    padded = np.pad(x, ((0, 0), (0, 0), (2, 2), (2, 2)), mode="reflect")  # SciPy calls this border "mirror"
    blurred = np.zeros_like(x)
    for (row, column), weight in np.ndenumerate(defocus_kernel(severity)):
        if weight > 0:
            blurred += weight * padded[:, :, row : row + height, column : column + width]
    return blurred


def plasma(uniform: np.ndarray, decay: float) -> np.ndarray:
    """Diamond-square maps in [0, 1] on a wrapping grid. `uniform` [N, S, S] holds one U(−1, 1) draw a point."""
    grid = np.zeros_like(uniform)
    step, wobble = grid.shape[1], 100.0
    while step >= 2:
        half, noise = step // 2, wobble**2 * uniform
        on, between = slice(0, None, step), slice(half, None, step)
        corners = grid[:, on, on]
        down, across = corners + np.roll(corners, -1, 1), corners + np.roll(corners, -1, 2)
        centres = grid[:, between, between] = (down + np.roll(down, -1, 2)) / 4 + noise[:, between, between]
        grid[:, on, between] = (across + centres + np.roll(centres, 1, 1)) / 4 + noise[:, on, between]
        grid[:, between, on] = (down + centres + np.roll(centres, 1, 2)) / 4 + noise[:, between, on]
        step, wobble = half, wobble / decay
    grid -= grid.min((1, 2), keepdims=True)
    return grid / grid.max((1, 2), keepdims=True)


def fog(x: np.ndarray, severity: int, streams: Streams) -> np.ndarray:
    amount, decay = ((0.2, 3), (0.5, 3), (0.75, 2.5), (1, 2), (1.5, 1.75))[severity - 1]
    height, width = x.shape[2:]
    side = 1 << (max(height, width) - 1).bit_length()
    maps = plasma(np.stack([rng.uniform(-1, 1, (side, side)) for rng in streams()]), decay)
    peak = x.max((1, 2, 3), keepdims=True)
    return (x + amount * maps[:, None, :height, :width]) * peak / (peak + amount)


def brightness(x: np.ndarray, severity: int, streams: Streams) -> np.ndarray:
    """Raise the HSV value. With hue and saturation fixed that scales a pixel; black turns grey."""
    value = x.max(1, keepdims=True)
    colour = np.divide(x, value, out=np.ones_like(x), where=value > 0)
    return colour * np.minimum(value + (0.05, 0.1, 0.15, 0.2, 0.3)[severity - 1], 1)


CORRUPTIONS = {"gaussian-noise": gaussian_noise, "defocus-blur": defocus_blur, "fog": fog, "brightness": brightness}


def corrupt(name: str, images: np.ndarray, severity: int, streams: Streams) -> np.ndarray:
    """uint8 NCHW in and out."""
    return (CORRUPTIONS[name](images / 255, severity, streams).clip(0, 1) * 255).astype(np.uint8)
