"""The one way to write a file: whole, or not at all."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hsb_core.errors import HSBError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete. After a failure, `path` is as it was."""
    given = Path(path).expanduser()
    if given.is_char_device() or given.is_fifo():  # such as /dev/stdout
        with given.open("wb") as stream:
            yield stream
        return
    target = given.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        raise HSBError(f"Cannot write the file {path} ({error.strerror}): make room, or write elsewhere.") from None
    finally:
        if partial.exists():
            partial.unlink()


def writable_folder(folder: Path, remedy: str) -> Path:
    """Make a folder, and fail now, not after the work, if nothing can be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise HSBError(f"Cannot write to {folder} ({error.strerror}): {remedy}.") from None
    return folder


def check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Refuse, before any work, files that cannot be written or that would replace an input or each other."""
    taken = {path.expanduser().resolve() for path in inputs}
    for path in outputs:
        target = path.expanduser().resolve()
        if target.is_dir() or not os.access(path if path.exists() else target.parent, os.W_OK):
            raise HSBError(f"Cannot write the file {path}: choose a file in a folder that exists and is writable.")
        if target in taken:
            raise HSBError(f"{path} is also this command's input or another of its outputs: choose another name.")
        taken.add(target)
