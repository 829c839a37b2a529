"""The result store: one npz file a result, with its JSON inside, written atomically and under a lock."""

import hashlib
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from hsb_core.environment import home_folder, in_book, say
from hsb_core.errors import HSBError

FORMAT = 1  # of the files; a new one needs a migration in `read`
PUBLISHED = Path(__file__).parent / "published"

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
    path.parent.mkdir(parents=True, exist_ok=True)
    text = np.frombuffer(json.dumps({"format": FORMAT} | meta).encode(), np.uint8)
    content: dict[str, Any] = {"meta.json": text, **arrays}
    partial = path.with_name(f".{path.name}.partial")  # one writer at a time holds the lock
    with partial.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read(path: Path) -> Record:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        meta = json.loads(arrays.pop("meta.json").tobytes())
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise HSBError(f"Cannot open {path} ({error.strerror}): check the path and its permissions.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, OSError):
        raise HSBError(f"{path} is damaged, or is no result: move it away, and its run will be made again.") from None
    if meta["format"] > FORMAT:
        raise HSBError(f"{path} has format {meta['format']}, newer than this release reads: upgrade the package.")
    return Record(meta, arrays, path, "published" if path.parent == PUBLISHED else "loaded")


def _writable(folder: Path) -> Path:
    """Fail before training, not after it, where a result could not be kept."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise HSBError(f"Cannot write to {folder} ({error.strerror}): set HSB_HOME or --store elsewhere.") from None
    return folder


class Store:
    """The user's results over the published ones or, given `folder`, that folder alone.

    Weights, checkpoints and locks always stay in HSB_HOME.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.home = home_folder()
        self.alone = folder is not None
        self.folder = self.home / "results" if folder is None else Path(folder).expanduser().resolve()

    def _folders(self, name: str) -> list[Path]:
        if self.alone:
            return [self.folder]
        if in_book():
            return [PUBLISHED, self.folder]
        # A quick run is cheap, so outside the book the user gets their own, with weights.
        return [self.folder] if "-quick-" in name else [self.folder, PUBLISHED]

    def find(self, name: str) -> Record | None:
        paths = (folder / f"{name}.npz" for folder in self._folders(name))
        return next((read(path) for path in paths if path.exists()), None)

    def seeds(self, family: str) -> list[int]:
        """The seeds stored for a run's name without its seed. The book counts published ones only."""
        folders = self._folders(family)[: 1 if in_book() else None]
        ends = {path.stem.removeprefix(f"{family}-seed") for f in folders for path in f.glob(f"{family}-seed*.npz")}
        return sorted(int(end) for end in ends if end.isdecimal())

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        _writable(self.folder)
        lock = FileLock(_writable(self.home / "locks") / f"{name}.lock")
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
        stored = read(path)
        return Record(stored.meta, stored.arrays, path, "trained")

    def obtain(self, name: str, make: Callable[[], Content], again: bool = False) -> Record:
        """The stored result, or a new one. Of several processes that ask at once, one makes it."""
        if not again and (record := self.find(name)):
            return record
        with self.lock(name):
            return (None if again else self.find(name)) or self.save(name, make())

    def checkpoint(self, name: str) -> Path:
        return self.home / "checkpoints" / f"{name}.npz"

    def weights(self, digest: str) -> Path:
        """Weights are named by their content, so a result can never be paired with another run's."""
        return self.home / "weights" / f"{digest}.npz"
