"""What a level of a coupling is: a source of images, or a transform of the last level's image."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from PIL import Image

from hsb_core.errors import HSBError
from hsb_core.names import match, plain, unknown
from hsb_core.settings import Recipe

Streams = Callable[[], list[np.random.Generator]]  # one stream an image, made only if a transform asks


class Level:
    """Named classes. `fingerprint` stands for the level's content in a run's key."""

    own = False  # supplied by the user
    channels = 1  # of a source's images, or the fewest that a transform leaves

    def __init__(self, name: str, classes: Sequence[str], fingerprint: str = "") -> None:
        self.name = name
        self.classes = tuple(classes)
        self.fingerprint = fingerprint or name
        self.reference = name  # how a coupling file names this level

    def __repr__(self) -> str:
        return self.name

    def find(self, written: object) -> str:
        """The class that a user means: its name, or its number where no class is named by a number."""
        if (name := match(written, self.classes)) is not None:
            return name
        numbered = {str(number): name for number, name in enumerate(self.classes)}
        if plain(written) not in numbered or any(map(str.isdecimal, self.classes)):
            raise unknown(f"{self.name} class", written, self.classes)
        return numbered[plain(written)]

    def read(self, classes: Sequence[str], size: int) -> Self:
        """This level as it is now. Levels whose content can change return a fingerprinted copy."""
        return self


class Source(Level):
    """A level that adds an image."""

    def pool(self, name: str, split: str, recipe: Recipe) -> np.ndarray:
        """The images of one class and split, as uint8 NCHW. A set scales those that it uses to its size."""
        raise HSBError(f"The images of {self.name!r} are not in the result file: call hsb.run with the coupling.")

    def originals(self, name: str, split: str) -> np.ndarray | None:
        """For each image of that pool, a number that it shares only with its copies. None if there are no copies."""
        return None


class Transform(Level):
    """A level that changes the last level's image."""

    def apply(self, name: str, images: np.ndarray, streams: Streams, recipe: Recipe) -> np.ndarray:
        """`images` (uint8 NCHW) as class `name` changes them."""
        raise NotImplementedError


def to_picture(image: np.ndarray) -> Image.Image:
    """A CHW array of one or three channels as a PIL image."""
    return Image.fromarray(image[0] if len(image) == 1 else image.transpose(1, 2, 0))


def from_picture(picture: Image.Image, size: int) -> np.ndarray:
    """A grey or RGB PIL image as a square CHW array. The whole image is scaled; nothing is cropped."""
    return np.atleast_3d(np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))).transpose(2, 0, 1)


def resized(images: np.ndarray, size: int) -> np.ndarray:
    """Square NCHW images at another size."""
    return images if images.shape[-1] == size else np.stack([from_picture(to_picture(x), size) for x in images])


def digest(*parts: bytes | str) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part.encode() if isinstance(part, str) else part)
        hasher.update(b"\0")
    return hasher.hexdigest()[:16]
