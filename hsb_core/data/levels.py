"""What a level of a coupling is: a source of images, or a transform of the last level's image."""

import hashlib
import inspect
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from PIL import Image

from hsb_core.errors import HSBError, unknown
from hsb_core.spec import Recipe, plain

Streams = Callable[[], list[np.random.Generator]]  # one stream an image, made only if a transform asks


class Level:
    """Named classes. `fingerprint` stands for the level's content in a run's key."""

    own = False  # supplied by the user

    def __init__(self, name: str, classes: Sequence[str], fingerprint: str = "") -> None:
        self.name = name
        self.classes = tuple(classes)
        self.fingerprint = fingerprint or name
        self.reference = name  # how a coupling file names this level

    def __repr__(self) -> str:
        return self.name

    def find(self, written: object) -> str:
        """The class that a user means: its name in any case, or its number where no name is a number."""
        text = unicodedata.normalize("NFC", str(written).strip())
        if text in self.classes:
            return text
        matches = [name for name in self.classes if plain(name) == plain(text) and not text.startswith("-")]
        whole = text.removesuffix(".0")
        if not matches and whole.isdecimal():
            numbered = [name for name in self.classes if name.isdecimal()]
            matches = [name for name in numbered if int(name) == int(whole)]
            if not numbered and int(whole) < len(self.classes):
                return self.classes[int(whole)]
        if len(matches) != 1:
            raise unknown(f"{self.name} class", written, self.classes)
        return matches[0]

    def read(self, classes: Sequence[str], size: int) -> Self:
        """This level as it is now. Levels whose content can change return a fingerprinted copy."""
        return self


class Source(Level):
    """A level that adds an image."""

    channels = 1

    def pool(self, name: str, split: str, recipe: Recipe) -> np.ndarray:
        """The images of one class and split, as uint8 NCHW at the recipe's size."""
        raise HSBError(f"The images of {self.name!r} are not in the result file: call hsb.run with the coupling.")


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


def digest(*parts: bytes | str) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(part.encode() if isinstance(part, str) else part)
        hasher.update(b"\0")
    return hasher.hexdigest()[:16]


def code_of(function: Any) -> str:
    """A function's source, where Python has it. It catches most edits; `cache_key` vouches for the rest."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        return ""
