"""Arrays and torchvision-style datasets as levels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from hsb_core.data.user_images import Entry, UserSource, read_pools
from hsb_core.errors import HSBError
from hsb_core.names import as_text, match

Classes = Sequence[str] | Mapping[Any, Any]


class _Split(NamedTuple):
    pairs: Callable[[], Iterable[tuple[Any, Any]]]  # (image, label)
    size: int
    names: dict[str, str]  # label -> class name


def _numbered(name: str, classes: Classes) -> dict[str, str]:
    """Label -> class name, from a list of names or from a mapping in either direction."""
    if isinstance(classes, str | set | frozenset):
        raise HSBError(f"The classes of {name!r} need an order: give a list of names, or a mapping to the labels.")
    pairs = [
        (as_text(a), as_text(b)) for a, b in (classes.items() if isinstance(classes, Mapping) else enumerate(classes))
    ]
    if isinstance(classes, Mapping) and not any(isinstance(value, str) for value in classes.values()):
        pairs = [(label, text) for text, label in pairs]
    if any(len(set(side)) < len(pairs) for side in zip(*pairs, strict=True)):
        raise HSBError(f"Two classes of {name!r} have the same name or label: give each its own.")
    return dict(sorted(pairs, key=lambda pair: _in_order(pair[0])))


def _in_order(label: str) -> tuple[int, str]:
    return int(label) if label.isdecimal() else -1, label


def _class_names(name: str, labels: Iterable[Any], classes: Classes | None) -> dict[str, str]:
    found = sorted(set(map(as_text, labels)), key=_in_order)
    if classes is None:
        return {label: label for label in found}
    names = _numbered(name, classes)
    if set(found) <= set(names.values()) and not set(found) <= set(names):
        return {label: label for label in names.values()}
    if stray := [label for label in found if label not in names]:
        raise HSBError(f"Label {stray[0]!r} of {name!r} has no class name: the labels are {', '.join(names)}.")
    return names


def _source(name: str, splits: dict[str, _Split]) -> UserSource:
    known = list(splits["train"].names.values())
    find = cache(partial(match, choices=known))

    def entries() -> Iterator[Entry]:
        for split, (pairs, _, names) in splits.items():
            for index, (image, label) in enumerate(pairs()):
                where, text = f"{split} image {index} of {name!r}", as_text(label)
                if (found := find(names.get(text, text))) is None:
                    raise HSBError(
                        f"The label {names.get(text, text)!r} of {where} is not one of its classes: pass "
                        "classes=[...], or leave such images out."
                    )
                yield Entry(split, found, where, image)

    total = sum(split.size for split in splits.values())
    return UserSource(
        name, known, lambda classes, size: read_pools(name, entries(), total, classes, size, "test" in splits)
    )


def from_arrays(
    images: Any,
    labels: Any,
    *,
    test: tuple[Any, Any] | None = None,
    classes: Classes | None = None,
    name: str = "images",
) -> UserSource:
    """A level from arrays or tensors: NHW, NHWC or NCHW; integers from 0 to 255, uint16, or floats from 0 to 1."""
    parts = {"train": (images, labels)} | ({"test": test} if test is not None else {})
    for split, (x, y) in parts.items():
        if len(x) != len(y) or np.ndim(y[:1]) != 1:
            raise HSBError(f"{name!r} has {len(x)} {split} images and labels of shape {np.shape(y)}: give one each.")
    names = _class_names(name, labels, classes)
    return _source(name, {split: _Split(partial(zip, x, y), len(y), names) for split, (x, y) in parts.items()})


def _declared(name: str, dataset: Any) -> Classes | None:
    """The names that a dataset gives its labels, also from inside a Subset or a ConcatDataset."""
    if hasattr(dataset, "classes"):
        return dataset.classes
    inner = getattr(dataset, "datasets", [dataset.dataset] if hasattr(dataset, "dataset") else [])
    found = [classes for part in inner if (classes := _declared(name, part)) is not None]
    if any(_numbered(name, classes) != _numbered(name, found[0]) for classes in found):
        raise HSBError(f"The datasets joined in {name!r} number different classes: give them all the same ones.")
    return found[0] if found else None


def _pairs(dataset: Any) -> Iterator[tuple[Any, Any]]:
    return (dataset[index][:2] for index in range(len(dataset)))


def from_dataset(
    train: Any, test: Any = None, *, classes: Classes | None = None, name: str | None = None
) -> UserSource:
    """A level from torchvision-style datasets of (image, label) pairs. Leave out normalising transforms."""
    name = name or type(train).__name__.lower()
    declared = _declared(name, train)
    names = given = _numbered(name, declared) if declared is not None else {}
    if classes is not None:
        names = _numbered(name, classes)
        if given and all(match(text, names.values()) for text in given.values()):  # the same names, in any order
            names = {label: match(text, names.values()) or text for label, text in given.items()}
    names = names or _class_names(name, (label for _, label in _pairs(train)), None)
    splits = {"train": _Split(partial(_pairs, train), len(train), names)}
    if test is not None:
        if (its_own := _declared(name, test)) is not None and (given or classes is not None):
            renamed = {given[label]: names[label] for label in given.keys() & names.keys()}
            names = {label: renamed.get(match(x, renamed) or "", x) for label, x in _numbered(name, its_own).items()}
        splits["test"] = _Split(partial(_pairs, test), len(test), names)
    return _source(name, splits)
