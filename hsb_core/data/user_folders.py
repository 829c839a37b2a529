"""A folder of images as a level: which subfolders are classes, and which are the user's own split."""

import functools
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from hsb_core.data.user_images import Entry, Pools, UserSource, read_pools
from hsb_core.environment import say
from hsb_core.errors import HSBError
from hsb_core.names import as_text, match

# Formats that Pillow may lack a decoder for are still images: they must be named, not skipped.
OTHER_IMAGE_SUFFIXES = {".heic", ".heif", ".jxl", ".svg", ".dcm", ".cr2", ".nef", ".dng"}
NOT_IMAGES = {".pdf", ".h5", ".hdf", ".mpg"}
ROLES = {"train": "train|training", "test": "test|testing", "val": "val|valid|validation|eval|evaluation|dev|holdout"}
ROLE_WORD = "(?<![a-z])({})(set|data|images|val)?(?![a-z])"  # within a folder's name, as in seg_train or TestSet

Layout = list[tuple[str, str, Path]]  # split, class, folder


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    except OSError as error:
        raise HSBError(f"Cannot read the folder {folder} ({error.strerror}): check its permissions.") from None


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if path.is_dir()]


def _files(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Every file below `folder`. Links are followed, but never to a folder twice or to one above."""
    real = folder.resolve()
    seen.update([real, *(above.resolve() for above in folder.parents)])
    for path in _visible(folder):
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from _files(path, seen)


def _is_image(file: Path) -> bool:
    suffix = file.suffix.lower()
    return suffix in OTHER_IMAGE_SUFFIXES or (suffix in Image.registered_extensions() and suffix not in NOT_IMAGES)


def _role(folder: Path) -> str | None:
    return next(
        (role for role, words in ROLES.items() if re.search(ROLE_WORD.format(words), folder.name.lower())), None
    )


def _split_folders(parent: Path, trains: list[Path], labelled: list[Path]) -> dict[str, Path]:
    """The training folder, and the one of `labelled` that is the test split. No other images go unmentioned."""
    tests = [path for role in ("test", "val") for path in labelled if _role(path) == role]
    others = [path for path in _subfolders(parent) if path not in (trains[0], *tests[:1])]
    unclear = [path for path in others if _role(path) in (None, "train") and any(map(_is_image, _files(path, set())))]
    unclear = [*trains[1:], *(path for path in tests[1:] if _role(path) == _role(tests[0])), *unclear * (not tests)]
    if unclear:
        raise HSBError(
            f"{unclear[0]} lies beside {trains[0].name}, and it is not clear which split it is: keep one train and one "
            "test folder there, or name the folder that holds the classes."
        )
    if others:
        say(f"{parent.name}: not using {', '.join(as_text(path.name) for path in others)}.")
    return {"train": trains[0]} | ({"test": tests[0]} if tests else {})


def _splits_first(root: Path, trains: list[Path]) -> Layout:
    names = {as_text(path.name) for path in _subfolders(trains[0])}

    def is_labelled(folder: Path) -> bool:  # a competition's test images lie loose, or in one folder
        inner = _subfolders(folder)
        return len(inner) > 1 or any(match(path.name, names) for path in inner)

    layout = []
    for split, folder in _split_folders(root, trains, list(filter(is_labelled, _subfolders(root)))).items():
        for path in _subfolders(folder):
            if (name := match(path.name, names)) is None:
                raise HSBError(f"{path} matches no class folder of {trains[0]}: rename or remove it.")
            layout.append((split, name, path))
    return layout


def _layout(root: Path) -> Layout:
    """Reads `root/split/class`, `root/class/split` or `root/class`. Folders of one name are one class."""
    folders = _subfolders(root)
    if trains := [path for path in folders if _role(path) == "train" and _subfolders(path)]:
        return _splits_first(root, trains)
    if all(re.fullmatch("|".join(ROLES.values()), path.name.lower()) for path in folders):
        raise HSBError(f"{root} has no class folders to train on: put each class's images in a folder of its own.")
    layout = []
    for folder in folders:
        inner = _subfolders(folder)
        trains = [path for path in inner if _role(path) == "train"]
        is_split = trains and any(_role(path) in ("test", "val") for path in inner)
        parts = _split_folders(folder, trains, inner) if is_split else {"train": folder}
        layout += [(split, as_text(folder.name), path) for split, path in parts.items()]
    return layout


@functools.lru_cache(maxsize=4)
def _read_files(
    name: str, files: tuple[tuple[Entry, object], ...], classes: tuple[str, ...], size: int, has_test: bool
) -> Pools:
    """`files` has each file's size and times beside it, so an edit misses this cache."""
    return read_pools(name, (entry for entry, _ in files), len(files), classes, size, has_test)


def from_folder(path: str | os.PathLike[str], *, name: str | None = None) -> UserSource:
    """A level from a folder of class folders, or from one with such a `train` and `test` (or `val`) folder."""
    root = Path(os.path.realpath(Path(path).expanduser()))
    if not root.is_dir():
        raise HSBError(f"There is no folder {root}: check the path.")
    title, layout = name or as_text(root.name), _layout(root)

    def reader(classes: tuple[str, ...], size: int) -> Pools:
        files, skipped = [], Counter[str]()
        for split, label, folder in layout:
            for file in _files(folder, set()) if label in classes else ():
                if _is_image(file):
                    stat = file.stat() if file.exists() else file.lstat()
                    files.append(
                        (Entry(split, label, as_text(file), file), (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
                    )
                else:
                    skipped[as_text(file.suffix) or "no extension"] += 1
        if skipped:
            say(f"{title}: skipped what is not an image ({skipped.total():,} in all: {', '.join(skipped)}).")
        return _read_files(title, tuple(files), classes, size, any(split == "test" for split, *_ in layout))

    source = UserSource(title, list(dict.fromkeys(label for split, label, _ in layout if split == "train")), reader)
    source.reference = str(root)
    return source
