"""The embedded sample: the first images of each class, as one lossless sheet per dataset.

`python -m hsb_core.data.sample` writes the sheets again from the full datasets.
"""

import functools
from pathlib import Path

import numpy as np
from PIL import Image

from hsb_core.data import datasets

TRAIN, TEST = 400, 100  # images a class
SHAPES = {"mnist": (1, 28, 28), "cifar10": (3, 32, 32)}
COLUMNS = 100
FOLDER = Path(__file__).parent


@functools.cache
def load(name: str) -> dict[str, np.ndarray]:
    """Each split as uint8 [class, image, C, H, W]."""
    channels, height, width = SHAPES[name]
    with Image.open(FOLDER / f"{name}.webp") as sheet:
        pixels = np.asarray(sheet)[..., :channels]
    tiles = pixels.reshape(-1, height, COLUMNS, width, channels).transpose(0, 2, 4, 1, 3)
    images = tiles.reshape(10, TRAIN + TEST, channels, height, width)
    return {"train": images[:, :TRAIN], "test": images[:, TRAIN:]}


def write(name: str) -> None:
    channels, height, width = SHAPES[name]
    splits = datasets.load(name)
    parts = ((*splits["train"], TRAIN), (*splits["test"], TEST))
    tiles = np.concatenate([images[labels == k][:n] for k in range(10) for images, labels, n in parts])
    pixels = tiles.reshape(-1, COLUMNS, channels, height, width).transpose(0, 3, 1, 4, 2)
    sheet = Image.fromarray(pixels.reshape(-1, COLUMNS * width, channels).squeeze())
    sheet.save(FOLDER / f"{name}.webp", lossless=True, quality=90, method=5)
