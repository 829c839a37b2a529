"""A user's own images as a level. Arrays, datasets and folders are all read into pools here."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from PIL import Image

from hsb_core.data import decoding, splits
from hsb_core.data.levels import Source, digest, from_picture
from hsb_core.environment import bar, say
from hsb_core.errors import HSBError, require_memory
from hsb_core.settings import Recipe

REVISION = "2"  # of what a run on a user's images means; it is part of their fingerprint
TEST_SHARE = 0.2  # of each class, where the data comes with no split
IDENTITY_SIDE = 32  # an image is recognised as if decoded for this size, whatever `image_size` is


class Entry(NamedTuple):
    split: str
    label: str
    where: str  # the image's name in errors
    image: Any  # or its file's path


class Decoded(NamedTuple):
    entry: Entry  # without its image
    content: str
    sketch: np.ndarray
    pixels: np.ndarray  # uint8 CHW, with one channel if the image is grey


class Pool(NamedTuple):
    images: np.ndarray
    originals: np.ndarray


Pools = dict[tuple[str, str], Pool]  # by split and class


@contextmanager
def _naming(entry: Entry) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise HSBError(f"Cannot read {entry.where} as an image ({error}): repair or remove it.") from None


def _decoded(entry: Entry, found: decoding.Pixels, size: int, white: int = decoding.DEEP) -> Decoded:
    picture = decoding.as_picture(found, white)
    content, sketch = digest(str(picture.size), picture.convert("RGB").tobytes()), splits.sketch(picture)
    if size > IDENTITY_SIDE and isinstance(entry.image, Path) and min(picture.size) < 2 * size:
        picture = decoding.as_picture(decoding.pixels(entry.image, size), white)  # the file may hold more
    pixels = from_picture(picture, size)
    return Decoded(entry._replace(image=None), content, sketch, pixels[:1] if (pixels == pixels[:1]).all() else pixels)


def _decode_all(entries: Iterable[Entry], size: int) -> Iterator[Decoded]:
    """Images of 16 bits come last. They share one scale: that of the fewest bits which hold all their values."""
    deep, peak, widened = [], 255, True
    for entry in entries:
        with _naming(entry):
            found = decoding.pixels(entry.image, IDENTITY_SIDE)
            if isinstance(found, np.ndarray):
                values = decoding.visible(found)
                peak, widened = max(peak, int(values.max(initial=0))), widened and not (values % 257).any()
                deep.append(entry)
            else:
                yield _decoded(entry, found, size)
    white = decoding.DEEP if widened else 2 ** peak.bit_length() - 1  # 8 bits are widened by a factor of 257
    for entry in deep:
        with _naming(entry):
            yield _decoded(entry, decoding.pixels(entry.image, IDENTITY_SIDE), size, white)


def _distinct(name: str, images: list[Decoded]) -> list[Decoded]:
    """Each image once, in training if it is in both splits. They are ordered by content, so names do not matter."""
    kept: dict[str, Decoded] = {}
    for image in sorted(images, key=lambda image: (image.content, image.entry.split != "train")):
        first = kept.setdefault(image.content, image).entry
        if first.label != image.entry.label:
            raise HSBError(
                f"One image is in two classes, as {first.where} in {first.label!r} and as {image.entry.where} in "
                f"{image.entry.label!r}: remove the wrong one."
            )
    if copies := len(images) - len(kept):
        say(f"{name}: left out exact copies ({copies:,} in all), so that no image is in two splits.")
    return list(kept.values())


def read_pools(
    name: str, entries: Iterable[Entry], total: int, classes: Sequence[str], size: int, has_test: bool
) -> Pools:
    """Decode the `total` entries, and split those of `classes` unless the user has."""
    require_memory(6 * total * size**2, f"Reading {total:,} images of {name!r}", "lower image_size")
    numbers = {label: number for number, label in enumerate(classes)}
    with bar(total, f"Reading {name}", "image", items=entries) as progress:
        images = _distinct(name, list(_decode_all((entry for entry in progress if entry.label in numbers), size)))
    labels = np.array([numbers[image.entry.label] for image in images], int)
    sizes = np.bincount(labels, minlength=len(classes))
    if sizes.min() < 2:
        raise _too_few(name, classes[int(sizes.argmin())], "test")
    originals = splits.find_originals(np.stack([image.sketch for image in images]), len(images) // len(classes) // 4)
    if has_test:
        in_test = np.array([image.entry.split == "test" for image in images])
    else:
        in_test = splits.hold_out(originals, labels, [max(1, round(TEST_SHARE * n)) for n in sizes])
    shape, pools = (max(len(image.pixels) for image in images), size, size), {}
    for label, number in numbers.items():
        for split in ("train", "test"):
            if not len(rows := np.flatnonzero((labels == number) & (in_test == (split == "test")))):
                raise _too_few(name, label, split)
            pools[split, label] = Pool(
                np.stack([np.broadcast_to(images[r].pixels, shape) for r in rows]), originals[rows]
            )
    return pools


def _too_few(name: str, label: str, split: str) -> HSBError:
    return HSBError(
        f"Class {label!r} of {name!r} has no {split} image of its own: give it at least two different images, one for "
        "each split."
    )


class UserSource(Source):
    """Read afresh for every run, and fingerprinted by its pixels, so an edited image makes a new run."""

    own = True

    def __init__(self, name: str, classes: Sequence[str], reader: Callable[[tuple[str, ...], int], Pools]) -> None:
        super().__init__(name, classes)
        self._reader: Callable[[tuple[str, ...], int], Pools] | None = reader
        self._pools: Pools = {}
        self._held: tuple[set[str], int] | None = None

    def read(self, classes: Sequence[str], size: int) -> Self:
        if self._held and self._held[0] >= set(classes) and self._held[1] == size:
            return self
        if self._reader is None:
            raise HSBError(f"This copy of {self.name!r} holds other classes or another size: start from the source.")
        held = copy.copy(self)
        held._pools, held._held = self._reader(tuple(classes), size), (set(classes), size)
        held._reader = None  # a sweep's workers get the pixels, not the user's dataset object
        held.channels = next(iter(held._pools.values())).images.shape[1]
        pools = (digest(*key, *(part.tobytes() for part in held._pools[key])) for key in sorted(held._pools))
        held.fingerprint = digest(REVISION, *pools)
        return held

    def pool(self, name: str, split: str, recipe: Recipe) -> np.ndarray:
        return self._pools[split, name].images

    def originals(self, name: str, split: str) -> np.ndarray:
        return self._pools[split, name].originals
