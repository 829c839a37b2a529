"""The book's source files: where they are, which are notebooks, and whether an executed copy is current."""

import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from hsb_core.data import coupling_files
from hsb_core.environment import PACKAGE
from hsb_core.errors import HSBError
from hsb_core.writing import replacing, writable_folder

PARTS = ("book", "notebooks", "_config.yml", "_toc.yml")
BOOK_PACKAGE = Path(__file__).parent.parent


def copy_to(folder: Path) -> None:
    """Copy the sources out of the wheel, or out of the checkout that is installed."""
    origin = BOOK_PACKAGE / "sources" if (BOOK_PACKAGE / "sources").is_dir() else PACKAGE.parent
    if clash := [part for part in PARTS if (folder / part).exists()]:
        raise HSBError(f"{folder / clash[0]} exists, and nothing is overwritten: choose another folder.")
    for source in source_files(origin):
        target = folder / source.relative_to(origin)
        writable_folder(target.parent, "choose another folder")
        with replacing(target) as file:
            file.write(source.read_bytes())


def files_under(paths: Iterable[Path]) -> list[Path]:
    def wanted(file: Path, top: Path) -> bool:
        return file.is_file() and not any(p.startswith((".", "__pycache__")) for p in file.relative_to(top).parts)

    return [file for top in paths for file in ([top] if top.is_file() else sorted(top.rglob("*"))) if wanted(file, top)]


def source_files(root: Path) -> list[Path]:
    """The pages and their settings, without this package, which a checkout keeps among them."""
    return [
        file for file in files_under(root / part for part in PARTS) if not file.is_relative_to(root / "book/hsb_book")
    ]


def pages(root: Path) -> list[Path]:
    """The files that the table of contents lists."""
    if not (root / "_toc.yml").is_file():
        raise HSBError(f"There is no _toc.yml in {root}: go to the book's folder, or make one with `hsb init DIR`.")

    def names(node: object) -> Iterable[str]:
        if isinstance(node, dict):
            yield from (node[key] for key in ("root", "file") if key in node)
            yield from names(list(node.values()))
        elif isinstance(node, list):
            for item in node:
                yield from names(item)

    listed = names(coupling_files.parse((root / "_toc.yml").read_bytes(), str(root / "_toc.yml")))
    return [path for name in listed for end in ("", ".ipynb", ".md") if (path := root / f"{name}{end}").is_file()]


def fingerprint(files: Iterable[Path]) -> str:
    hasher = hashlib.sha256()
    for file in files:
        hasher.update(file.name.encode() + (file.read_bytes() if file.exists() else b"missing"))
    return hasher.hexdigest()


@functools.cache
def package_fingerprint() -> str:
    """Of the code, the sample and the published results."""
    return fingerprint(files_under([PACKAGE, BOOK_PACKAGE]))


def executed(root: Path, notebook: Path) -> Path:
    return root / "_build" / "executed" / notebook.relative_to(root)


def _stamp(notebook: Path, results: list[str]) -> dict[str, object]:
    return {"results": results, "inputs": package_fingerprint() + fingerprint([notebook, *map(Path, results)])}


def mark_current(root: Path, notebook: Path, results: list[str]) -> None:
    """Record what a notebook was executed with. `results` are the unpublished results that it used."""
    with replacing(executed(root, notebook).with_suffix(".json")) as file:
        file.write(json.dumps(_stamp(notebook, results)).encode())


def is_current(root: Path, notebook: Path) -> bool:
    copy = executed(root, notebook)
    try:
        stamp = json.loads(copy.with_suffix(".json").read_bytes())
        return copy.exists() and stamp == _stamp(notebook, stamp["results"])
    except (OSError, ValueError, LookupError, TypeError):  # never written, or damaged
        return False
