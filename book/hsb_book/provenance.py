"""A page's "Run it yourself": the command that makes the page, and what its runs cost."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hsb_book.figures.summaries import grouped
from hsb_core.data.catalog import is_name
from hsb_core.runs.spec import Result

MOST_VERSIONS = 3  # that are named for one machine


def _written(name: str, value: Any) -> str:
    """A path is made absolute: a notebook in JupyterLab starts in its own folder, and the command does not."""
    if name == "overrides":  # with no quotes, since a number that came through -p is text
        pairs = (f"{key}: {each if isinstance(each, str) else json.dumps(each)}" for key, each in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, dict):
        return json.dumps(value)
    if name == "folder" or (name == "coupling" and isinstance(value, str) and not is_name(value)):
        return str(Path(value).expanduser().absolute())
    return str(value)


def command(notebook: str, values: Mapping[str, Any]) -> str:
    words = ["papermill", f"notebooks/{notebook}.ipynb", "out.ipynb"]
    for name, value in values.items():
        if name not in ("device", "retrain", "save") and value not in ("", {}) and (value or name != "other_seeds"):
            words += ["-r" if name == "folder" else "-p", name, _written(name, value)]
    return shlex.join(words)


def _machine(made: dict[str, Any]) -> str:
    threads = f", {made['threads']} thread{'s' * (made['threads'] > 1)}" if made["device"] == "cpu" else ""
    return f"{made['hardware']}{threads}, {made['precision']}, torch {made['versions']['torch']}"


def _origins(runs: list[dict[str, Any]]) -> str:
    """The code that made some runs, and when."""
    versions = list(grouped(runs, lambda made: f"commit {made['commit']}" if made["commit"] else _release(made)))
    if len(versions) > MOST_VERSIONS:
        versions = [f"{len(versions)} versions of the code"]
    dates = sorted(made["date"] for made in runs)
    return ", ".join([*versions, " to ".join(dict.fromkeys([dates[0], dates[-1]]))])


def _release(made: dict[str, Any]) -> str:
    return f"hsb_core {made['versions']['hsb_core']}"


def cost(results: Sequence[Result], can_retrain: bool) -> str:
    """What the command does, and how long its runs took on which machines."""
    if not results:
        return "This page trains nothing."
    runs = f"{len(results)} run{'s' * (len(results) > 1)}"
    if all(result.origin == "published" for result in results):
        sentences = [f"This loads the page's {runs} from the published results, and trains nothing."]
    else:
        sentences = [f"This trains those of the page's {runs} that are not stored."]
    if can_retrain:
        download = any(getattr(result.spec.recipe, "data", "") == "full" for result in results)
        again = f"Adding -p retrain True trains {'them all' if len(results) > 1 else 'it'} again"
        sentences.append(again + ", and downloads the full datasets" * download + ".")
    minutes = sum(result.provenance["seconds"] for result in results) / 60
    time = f"{minutes / 60:,.1f} hours" if minutes > 120 else f"{minutes:,.1f} minutes"
    machines = grouped((result.provenance for result in results), _machine)
    sentences += [f"Training took {time} in all, on:", *(f"{name}; {_origins(on)}." for name, on in machines.items())]
    return " ".join(sentences)
