import numpy as np
import pytest
from scipy import ndimage
from skimage import color

from hsb_core.data import corruptions, sample

IMAGES = sample.load("cifar10")["test"][:, :2].reshape(-1, 3, 32, 32).copy()
IMAGES[0, :, :4] = 0
X = IMAGES / 255


def streams():
    return [np.random.default_rng(i) for i in range(len(X))]


@pytest.mark.parametrize(("severity", "c"), list(enumerate([0.05, 0.1, 0.15, 0.2, 0.3], 1)))
def test_brightness_matches_scikit_image(severity, c):
    hsv = color.rgb2hsv(X, channel_axis=1)
    hsv[:, 2] = np.clip(hsv[:, 2] + c, 0, 1)
    np.testing.assert_allclose(
        corruptions.brightness(X, severity, streams), color.hsv2rgb(hsv, channel_axis=1), atol=1e-9
    )


@pytest.mark.parametrize(
    ("severity", "disk"), list(enumerate([(0.3, 0.4), (0.4, 0.5), (0.5, 0.6), (1, 0.2), (1.5, 0.1)], 1))
)
def test_defocus_matches_scipy(severity, disk):
    i, j = np.mgrid[-8:9, -8:9]
    kernel = ndimage.gaussian_filter((i**2 + j**2 <= disk[0] ** 2).astype(float), disk[1], radius=1)
    expected = ndimage.correlate(X[:3], (kernel / kernel.sum())[None, None], mode="mirror")
    np.testing.assert_allclose(corruptions.defocus_blur(X[:3], severity, streams), expected, atol=1e-9)


def test_defocus_at_severity_three_is_the_known_kernel():
    taps = np.array([0, 0.166379, 0.667243, 0.166379, 0])
    np.testing.assert_allclose(corruptions.defocus_kernel(3), np.outer(taps, taps), atol=1e-6)


def test_noise_is_independent_with_the_stated_deviation():
    noise = corruptions.gaussian_noise(X, 3, streams) - X
    assert noise.std() == pytest.approx(0.08, rel=0.02)
    assert abs(np.corrcoef(noise[:, 0].ravel(), noise[:, 1].ravel())[0, 1]) < 0.03
    assert abs(np.corrcoef(noise[0].ravel(), noise[1].ravel())[0, 1]) < 0.06


def plasma_point_by_point(uniform, decay):
    grid, w = np.zeros((32, 32)), 100
    for step in (32, 16, 8, 4, 2):
        h = step // 2
        corners = [(r, c) for r in range(0, 32, step) for c in range(0, 32, step)]
        diagonal, straight = [(-h, -h), (-h, h), (h, -h), (h, h)], [(-h, 0), (h, 0), (0, -h), (0, h)]
        for (down, across), around in (((h, h), diagonal), ((0, h), straight), ((h, 0), straight)):
            for r, c in ((r + down, c + across) for r, c in corners):
                grid[r, c] = np.mean([grid[(r + a) % 32, (c + b) % 32] for a, b in around]) + w * w * uniform[r, c]
        w /= decay
    return (grid - grid.min()) / np.ptp(grid)


def test_fog_matches_a_point_by_point_version():
    fogged = corruptions.fog(X, 3, streams)
    for x, rng, ours in list(zip(X, streams(), fogged, strict=True))[:3]:
        plasma = plasma_point_by_point(rng.uniform(-1, 1, (32, 32)), 2.5)
        np.testing.assert_allclose(ours, (x + 0.75 * plasma) * x.max() / (x.max() + 0.75), atol=1e-9)


def test_results_are_clipped_and_truncated():
    grey = np.array([0, 100, 250], np.uint8).reshape(3, 1, 1, 1)
    assert corruptions.corrupt("brightness", grey, 2, streams).ravel().tolist() == [25, 125, 255]
