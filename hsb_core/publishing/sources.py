"""The book's source files: where they are, which are notebooks, and whether an executed copy is current."""

import functools
import hashlib
import json
import shutil
from collections.abc import Iterable
from pathlib import Path

import yaml

from hsb_core.environment import PACKAGE
from hsb_core.errors import HSBError

PARTS = ("book", "notebooks", "_config.yml", "_toc.yml")


def copy_to(folder: Path) -> None:
    """Copy the sources out of the wheel, or out of the checkout that is installed."""
    origin = PACKAGE / "book_sources" if (PACKAGE / "book_sources").is_dir() else PACKAGE.parent
    if clash := [part for part in PARTS if (folder / part).exists()]:
        raise HSBError(f"{folder / clash[0]} exists, and nothing is overwritten: choose another folder.")
    try:
        for file in files_under(origin / part for part in PARTS):
            target = folder / file.relative_to(origin)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)  # not its permissions: the installed package may be read-only
    except OSError as error:
        raise HSBError(f"Cannot write into {folder} ({error.strerror}): choose another folder.") from None


def files_under(paths: Iterable[Path]) -> list[Path]:
    def wanted(file: Path, top: Path) -> bool:
        return file.is_file() and not any(p.startswith((".", "__pycache__")) for p in file.relative_to(top).parts)

    return [file for top in paths for file in ([top] if top.is_file() else sorted(top.rglob("*"))) if wanted(file, top)]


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

    listed = names(yaml.safe_load((root / "_toc.yml").read_bytes()))
    return [path for name in listed for end in ("", ".ipynb", ".md") if (path := root / f"{name}{end}").is_file()]


def fingerprint(files: Iterable[Path]) -> str:
    hasher = hashlib.sha256()
    for file in files:
        hasher.update(file.name.encode() + (file.read_bytes() if file.exists() else b"missing"))
    return hasher.hexdigest()


@functools.cache
def package_fingerprint() -> str:
    """Of the code, the sample and the published results."""
    return fingerprint(files_under([PACKAGE]))


def executed(root: Path, notebook: Path) -> Path:
    return root / "_build" / "executed" / notebook.relative_to(root)


def _stamp(notebook: Path, results: list[str]) -> dict[str, object]:
    return {"results": results, "inputs": package_fingerprint() + fingerprint([notebook, *map(Path, results)])}


def mark_current(root: Path, notebook: Path, results: list[str]) -> None:
    """Record what a notebook was executed with. `results` are the unpublished results that it used."""
    executed(root, notebook).with_suffix(".json").write_text(json.dumps(_stamp(notebook, results)))


def is_current(root: Path, notebook: Path) -> bool:
    copy = executed(root, notebook)
    if not (copy.exists() and copy.with_suffix(".json").exists()):
        return False
    stamp = json.loads(copy.with_suffix(".json").read_text())
    return stamp == _stamp(notebook, stamp["results"])
