"""The result store: one npz file a result, with its JSON inside, written atomically and under a lock."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from hsb_core.environment import PACKAGE, home_folder, say
from hsb_core.errors import HSBError
from hsb_core.writing import PathLike, replacing, writable_folder

FORMAT = 1  # of the files; a new one needs a migration in `read`
PUBLISHED = PACKAGE / "experiments" / "published"
ELSEWHERE = "set HSB_HOME or --store elsewhere"

Arrays = dict[str, np.ndarray]
Content = tuple[dict[str, Any], Arrays]


@dataclass(frozen=True)
class Record:
    meta: dict[str, Any]
    arrays: Arrays
    path: Path
    origin: str  # "trained" just now, "loaded" from the user's store, or "published"


def key(identity: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]


def write(path: Path, meta: dict[str, Any], arrays: Arrays, compress: bool = True) -> None:
    text = np.frombuffer(json.dumps({"format": FORMAT} | meta).encode(), np.uint8)
    content: dict[str, Any] = {"meta.json": text, **arrays}
    writable_folder(path.parent, ELSEWHERE)
    with replacing(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **content)


def _damaged(path: Path) -> HSBError:
    return HSBError(f"{path} is damaged, or is no result: move it away, and its run will be made again.")


class _Entries(dict[str, np.ndarray]):
    """Damage to an archive's index can hide entries."""

    path: Path

    def __missing__(self, name: str) -> np.ndarray:
        raise _damaged(self.path)


def read(path: Path) -> Record:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = _Entries(archive)
        arrays.path = path
        meta = json.loads(arrays.pop("meta.json").tobytes())
        newer = meta["format"] > FORMAT
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise HSBError(f"Cannot open {path} ({error.strerror}): check the path and its permissions.") from None
    except Exception:  # zipfile, zlib and NumPy answer a flipped bit with errors of a dozen kinds
        raise _damaged(path) from None
    if newer:
        raise HSBError(f"{path} has format {meta['format']}, newer than this release reads: upgrade the package.")
    return Record(meta, arrays, path, "published" if path.parent == PUBLISHED else "loaded")


@dataclass(frozen=True)
class Store:
    """Results are written to `folder`, and looked for there and then in `published`. All else stays in `home`."""

    folder: Path
    home: Path
    published: Path | None = None
    own_quick_runs: bool = True  # a quick run is cheap, so the user gets their own, with weights

    def folders(self, name: str) -> list[Path]:
        if self.published is None or (self.own_quick_runs and "-quick-" in name):
            return [self.folder]
        return [self.folder, self.published]

    def find(self, name: str) -> Record | None:
        paths = (folder / f"{name}.npz" for folder in self.folders(name))
        return next((read(path) for path in paths if path.exists()), None)

    def seeds(self, family: str) -> list[int]:
        """The seeds stored for a run's name without its seed."""
        paths = (path for folder in self.folders(family) for path in folder.glob(f"{family}-seed*.npz"))
        return sorted({int(end) for path in paths if (end := path.stem.removeprefix(f"{family}-seed")).isdecimal()})

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Held while a result is made, so that of several processes which ask at once, one makes it."""
        writable_folder(self.folder, ELSEWHERE)
        lock = FileLock(writable_folder(self.home / "locks", ELSEWHERE) / f"{name}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            say("Another process is making this result; waiting for it.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def save(self, name: str, content: Content) -> Record:
        path = self.folder / f"{name}.npz"
        write(path, *content)
        self.checkpoint(name).unlink(missing_ok=True)
        return replace(read(path), origin="trained")

    def checkpoint(self, name: str) -> Path:
        return self.home / "checkpoints" / f"{name}.npz"

    def weights(self, digest: str) -> Path:
        """Weights are named by their content, so a result can never be paired with another run's."""
        return self.home / "weights" / f"{digest}.npz"


_usual: list[Store] = []


def use(store: Store) -> None:
    """Make `store` this process's usual one."""
    _usual[:] = [store]


def open_store(folder: PathLike | None = None) -> Store:
    """The usual store, which has the user's results over the published ones. Given `folder`, that folder alone."""
    if folder is not None:
        return Store(Path(folder).expanduser().resolve(), home_folder())
    return _usual[0] if _usual else Store(home_folder() / "results", home_folder(), PUBLISHED)
