"""The levels of Du's paper: three sources and two transforms."""

import numpy as np

from hsb_core.data import datasets, sample
from hsb_core.data.corruptions import CORRUPTIONS, corrupt
from hsb_core.data.levels import Level, Source, Streams, Transform
from hsb_core.settings import Recipe

CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")


class PublicDataset(Source):
    """MNIST or CIFAR-10, zero-padded to 32×32."""

    def __init__(self, name: str, classes: tuple[str, ...]) -> None:
        super().__init__(name, classes)
        self.channels = sample.SHAPES[name][0]

    def pool(self, name: str, split: str, recipe: Recipe) -> np.ndarray:
        label = self.classes.index(name)
        if recipe.data == "sample":
            images = sample.load(self.name)[split][label]
        else:
            images, labels = datasets.load(self.name)[split]
            images = images[labels == label]
        margin = (32 - images.shape[-1]) // 2
        return np.pad(images, ((0, 0), (0, 0), (margin, margin), (margin, margin)))


class Patch(Source):
    """A white quadrant on black: one image a class, the same in every split."""

    def pool(self, name: str, split: str, recipe: Recipe) -> np.ndarray:
        size = recipe.image_size
        halves = (slice(0, size // 2), slice(size // 2, size))
        row, column = divmod(self.classes.index(name), 2)
        image = np.zeros((1, 1, size, size), np.uint8)
        image[..., halves[row], halves[column]] = 255
        return image


class Inversion(Transform):
    def apply(self, name: str, images: np.ndarray, streams: Streams, recipe: Recipe) -> np.ndarray:
        return 255 - images if name == "inverted" else images


class Corruption(Transform):
    def apply(self, name: str, images: np.ndarray, streams: Streams, recipe: Recipe) -> np.ndarray:
        return images if name == "clean" else corrupt(name, images, recipe.severity, streams)


LEVELS: dict[str, Level] = {
    level.name: level
    for level in (
        Patch("patch", ("upper-left", "upper-right", "lower-left", "lower-right")),
        PublicDataset("mnist", tuple("0123456789")),
        PublicDataset("cifar10", CIFAR_CLASSES),
        Inversion("inversion", ("inverted", "original")),
        Corruption("corruption", (*CORRUPTIONS, "clean")),
    )
}
