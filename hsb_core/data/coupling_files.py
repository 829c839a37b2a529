"""Couplings as YAML."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hsb_core.data.coupling import Coupling, as_level
from hsb_core.errors import HSBError
from hsb_core.names import choose
from hsb_core.settings import Recipe

MOST_VALUES, MOST_DEPTH = 100_000, 50  # of a YAML document, with its aliases written out


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, so that classes named `no` or `010` survive, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is written twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _within_limits(document: Any) -> bool:
    nodes, count = [document], 0
    for _ in range(MOST_DEPTH):
        inner = [node.values() if isinstance(node, dict) else node for node in nodes if isinstance(node, dict | list)]
        if (count := count + sum(map(len, inner))) > MOST_VALUES:
            return False
        nodes = [child for children in inner for child in children]
    return not nodes


def parse(text: str | bytes, where: str) -> Any:
    try:
        if _within_limits(document := yaml.load(text, _TextLoader)):
            return document
    except RecursionError:
        pass
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        remedy = "use spaces instead of tabs" if "\\t" in str(error.problem) else "correct that line"
        raise HSBError(f"{where}, line {line}: {error.problem}; {remedy}.") from None
    except yaml.YAMLError:
        raise HSBError(f"{where} is not UTF-8 text: save it as UTF-8.") from None
    raise HSBError(f"{where} has over {MOST_VALUES:,} values or {MOST_DEPTH} levels of nesting: simplify it.")


def from_mapping(mapping: Any, folder: Path = Path(), name: str | None = None) -> Coupling:
    """A coupling from `levels`, `tree`, and optionally `name` and settings."""
    keys = ("levels", "tree", "name", *Recipe.model_fields)
    given = mapping if isinstance(mapping, Mapping) else {}
    fields = {choose("coupling key", key, keys): value for key, value in given.items()}
    if len(fields) < len(given):
        raise HSBError(f"A key is written twice among {', '.join(given)}: keep one.")
    if "levels" not in fields or "tree" not in fields:
        raise HSBError("A coupling needs the keys `levels` and `tree`: add what is missing.")
    levels = fields.pop("levels")
    if isinstance(levels, str):
        levels = [word.strip() for word in levels.split(",")]
    if isinstance(levels, list):
        levels = [as_level(level, folder) for level in levels]
    return Coupling(levels, **{"name": name} | fields)


def read(path: Path) -> Coupling:
    """A coupling file. Folders in it are relative to the file."""
    try:
        content = path.read_bytes().replace("\N{NBSP}".encode(), b" ")  # as pasted from a web page
    except OSError as error:
        raise HSBError(f"There is no coupling file {path} to read ({error.strerror}): check the path.") from None
    return from_mapping(parse(content, str(path)), path.parent, path.stem)


def to_yaml(coupling: Coupling) -> str:
    def numbers(node: Any) -> Any:
        if isinstance(node, dict):
            return {numbers(key): numbers(value) for key, value in node.items()}
        if isinstance(node, list):
            return list(map(numbers, node))
        return int(node) if node.isdecimal() and str(int(node)) == node else node

    fields = {"levels": [x.reference for x in coupling.levels], "tree": numbers(coupling.tree), **coupling.settings}
    return yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True)
