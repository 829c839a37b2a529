"""A user's own images as a level: arrays, a dataset or a folder, all read into the same pools."""

import copy
import functools
import hashlib
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from hsb_core.data.levels import Source, digest, from_picture
from hsb_core.environment import bar, say
from hsb_core.errors import HSBError, require_memory
from hsb_core.spec import Recipe

TEST_SHARE = 0.2  # of each class, where the data comes with no split
TEST_FOLDERS = ("test", "val", "valid", "validation")  # the first of these that exists is the test split
# Formats that Pillow may lack a decoder for are still images: they must be named, not skipped.
OTHER_IMAGE_SUFFIXES = {".heic", ".heif", ".jxl", ".svg", ".dcm", ".cr2", ".nef", ".dng"}

Pools = dict[tuple[str, str], np.ndarray]  # (split, class) -> uint8 NCHW
Entry = tuple[str, str, str, Any]  # split, class, the image's name in errors, the image or its path


def as_picture(image: Any) -> Image.Image:
    """A PIL image, array or tensor as a grey or RGB PIL image. Transparent parts turn white."""
    if not isinstance(image, Image.Image):
        array = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image)
        if array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]:
            array = array.transpose(1, 2, 0)
        if array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
            raise ValueError(f"its shape is {array.shape}, not HW, HWC or CHW with up to 4 channels")
        top = 1 if array.dtype.kind in "fb" else 65535 if array.dtype == np.uint16 else 255
        if array.dtype != np.uint8:
            if not (array.min() >= 0 and array.max() <= top + 1e-5):
                raise ValueError(f"{array.dtype} pixels must lie in 0 to {top}, not {array.min()} to {array.max()}")
            array = np.rint(array * (255 / top)).astype(np.uint8)
        image = Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)
    if image.mode.startswith(("I", "F")):  # converting these would clip them at 255
        return as_picture(np.asarray(image))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)


def _decode(where: str, image: Any, size: int) -> np.ndarray:
    try:
        if isinstance(image, Path):
            with Image.open(image) as file:
                file.draft(None, (2 * size, 2 * size))  # a large JPEG decodes at a fraction of its size
                return from_picture(as_picture(ImageOps.exif_transpose(file)), size)
        return from_picture(as_picture(image), size)
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        raise HSBError(f"Cannot read {where} as an image ({error}): repair or remove it.") from None


def _pools(name: str, entries: Iterable[Entry], total: int, classes: Sequence[str], size: int) -> Pools:
    """Decode, drop copies and split. Images are ordered by content, so file names and order do not matter."""
    require_memory(6 * total * size**2, f"Reading {total:,} images of {name!r}", "lower image_size")
    found: dict[tuple[str, str], dict[bytes, np.ndarray]] = {(s, c): {} for s in ("train", "test") for c in classes}
    seen: set[bytes] = set()
    copies, has_test, colour = 0, False, False
    with bar(total, f"Reading {name}", "image") as progress:
        for split, label, where, raw in entries:  # training images come first, so a copy leaves the test split
            progress.update()
            has_test |= split == "test"
            if label not in classes:
                continue
            image = _decode(where, raw, size)
            image = image[:1] if (image == image[:1]).all() else image
            colour |= len(image) == 3
            content = hashlib.sha256(image.tobytes()).digest()
            if content in seen:
                copies += 1
            else:
                seen.add(content)
                found[split, label][content] = image
    if copies:
        say(f"{name}: left out {copies:,} images that are copies of others, so that no image is in two splits.")
    pools: Pools = {}
    for label in classes:
        train, test = ([image for _, image in sorted(found.pop((s, label)).items())] for s in ("train", "test"))
        if not has_test:
            held = max(1, round(TEST_SHARE * len(train)))
            train, test = train[held:], train[:held]
        for split, images in (("train", train), ("test", test)):
            if not images:
                raise HSBError(
                    f"Class {label!r} of {name!r} has no {split} image of its own: give it at least two different "
                    "images, one for each split."
                )
            pools[split, label] = np.stack([np.broadcast_to(x, (3 if colour else 1, size, size)) for x in images])
    return pools


class OwnSource(Source):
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
        held.channels = next(iter(held._pools.values())).shape[1]
        held.fingerprint = digest(*(digest(*key, held._pools[key].tobytes()) for key in sorted(held._pools)))
        return held

    def pool(self, name: str, split: str, recipe: Recipe) -> np.ndarray:
        return self._pools[split, name]


def _text(label: Any) -> str:
    value = label.item() if hasattr(label, "item") else label
    whole = isinstance(value, float) and value.is_integer()
    return unicodedata.normalize("NFC", str(int(value) if whole else value).strip())


def _class_names(name: str, labels: Iterable[Any], classes: Sequence[str] | None) -> dict[str, str]:
    """Label -> class name, in the labels' order."""
    found = sorted(set(map(_text, labels)), key=lambda text: (int(text) if text.isdecimal() else -1, text))
    if classes is None:
        return {label: label for label in found}
    names = {str(number): _text(label) for number, label in enumerate(classes)}
    if len(set(names.values())) < len(names):
        raise HSBError(f"Two classes of {name!r} have the same name: give each its own.")
    if set(found) <= set(names.values()) and not set(found) <= set(names):
        return {label: label for label in names.values()}
    if stray := [label for label in found if label not in names]:
        raise HSBError(f"Label {stray[0]!r} of {name!r} has no class name: labels must run from 0 to {len(names) - 1}.")
    return names


def _from_pairs(name: str, splits: dict[str, Callable[[], Any]], total: int, names: dict[str, str]) -> OwnSource:
    def entries() -> Iterator[Entry]:
        for split, pairs in splits.items():
            for index, (image, label) in enumerate(pairs()):
                where, text = f"{split} image {index} of {name!r}", _text(label)
                if split == "train" and text not in names and text not in names.values():
                    raise HSBError(f"The label {text!r} of {where} is not one of its classes: pass classes=[...].")
                yield split, names.get(text, text), where, image

    return OwnSource(name, list(names.values()), lambda classes, size: _pools(name, entries(), total, classes, size))


def from_arrays(
    images: Any,
    labels: Any,
    *,
    test: tuple[Any, Any] | None = None,
    classes: Sequence[str] | None = None,
    name: str = "images",
) -> OwnSource:
    """A level from arrays or tensors: NHW, NHWC or NCHW; integers from 0 to 255, or floats from 0 to 1.

    `test` is an optional (images, labels) pair. `classes` names the labels 0, 1, ...
    """
    parts = {"train": (images, labels)} | ({"test": test} if test is not None else {})
    for split, (x, y) in parts.items():
        if len(x) != len(y) or np.ndim(y[:1]) != 1:
            raise HSBError(f"{name!r} has {len(x)} {split} images and labels of shape {np.shape(y)}: give one each.")
    splits: dict[str, Callable[[], Any]] = {split: functools.partial(zip, *pair) for split, pair in parts.items()}
    return _from_pairs(name, splits, sum(len(y) for _, y in parts.values()), _class_names(name, labels, classes))


def from_dataset(
    train: Any, test: Any = None, *, classes: Sequence[str] | None = None, name: str | None = None
) -> OwnSource:
    """A level from torchvision-style datasets of (image, label) pairs. Leave out normalising transforms."""

    def pairs(dataset: Any) -> Iterator[tuple[Any, Any]]:
        return (dataset[index][:2] for index in range(len(dataset)))

    name = name or type(train).__name__.lower()
    classes = getattr(train, "classes", None) if classes is None else classes
    if list(getattr(test, "classes", [])) not in ([], list(getattr(train, "classes", []))):
        raise HSBError(f"The train and test datasets of {name!r} number different classes: give both the same ones.")
    labels = () if classes is not None else (label for _, label in pairs(train))
    parts = {"train": train} | ({"test": test} if test is not None else {})
    splits: dict[str, Callable[[], Any]] = {split: functools.partial(pairs, data) for split, data in parts.items()}
    return _from_pairs(name, splits, sum(map(len, parts.values())), _class_names(name, labels, classes))


def _visible(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _subfolders(folder: Path) -> dict[str, Path]:
    return {_text(path.name): path for path in sorted(folder.iterdir()) if path.is_dir() and _visible(path.name)}


def _split_folders(root: Path) -> dict[str, Path]:
    """The train and test folders, or `root` alone where its subfolders are the classes."""
    inner = {name.lower(): path for name, path in _subfolders(root).items()}
    if "train" not in inner or not _subfolders(inner["train"]):
        return {"train": root}
    tests = [inner[name] for name in TEST_FOLDERS if name in inner and _subfolders(inner[name])]
    if unused := [path.name for path in inner.values() if path not in (inner["train"], *tests[:1])]:
        say(f"{root.name}: not using {', '.join(unused)}.")
    return {"train": inner["train"]} | ({"test": tests[0]} if tests else {})


@functools.lru_cache(maxsize=4)
def _read_files(name: str, files: tuple[tuple[Any, ...], ...], classes: tuple[str, ...], size: int) -> Pools:
    """`files` holds each file's size and times, so an edit misses this cache."""
    entries = ((split, label, path, Path(path)) for split, label, path, *_ in files)
    return _pools(name, entries, len(files), classes, size)


def from_folder(path: str | os.PathLike[str], *, name: str | None = None) -> OwnSource:
    """A level from a folder of class folders, or from one with such a `train` and `test` (or `val`) folder."""
    root = Path(path).expanduser().resolve()
    if not root.is_dir():
        raise HSBError(f"There is no folder {root}: check the path.")
    title, splits = name or _text(root.name), _split_folders(root)
    if not (names := list(_subfolders(splits["train"]))):
        raise HSBError(f"{root} has no class folders: put each class's images in a folder of its own.")

    def reader(classes: tuple[str, ...], size: int) -> Pools:
        suffixes = (Image.registered_extensions().keys() | OTHER_IMAGE_SUFFIXES) - {".pdf", ".h5", ".hdf", ".mpg"}
        files, skipped = [], Counter[str]()
        for split, folder in splits.items():
            for label, class_folder in _subfolders(folder).items():
                for parent, inner, names in os.walk(class_folder, followlinks=True) if label in classes else ():
                    inner[:] = sorted(filter(_visible, inner))
                    for file in (Path(parent, n) for n in sorted(filter(_visible, names))):
                        if file.suffix.lower() not in suffixes:
                            skipped[file.suffix or "no extension"] += 1
                        else:
                            stat = file.stat() if file.exists() else file.lstat()
                            files.append((split, label, str(file), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        if skipped:
            say(f"{title}: skipped {skipped.total():,} files that are not images ({', '.join(skipped)}).")
        return _read_files(title, tuple(files), classes, size)

    source = OwnSource(title, names, reader)
    source.reference = str(root)
    return source
