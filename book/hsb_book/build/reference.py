"""The reference pages' tables and signatures, written from the code so that they cannot go stale."""

import argparse
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import hsb_core
from hsb_book import figures
from hsb_book.studies import SLAB_STUDIES
from hsb_core import cli
from hsb_core.data.catalog import COUPLINGS, DU, DU_COUPLED
from hsb_core.runs.store import PUBLISHED, open_store
from hsb_core.settings import PROFILES, Recipe, Settings
from hsb_core.slabs.recipe import SlabRecipe
from hsb_core.sweeps.jobs import Job
from hsb_core.sweeps.plan import plan

CHAPTERS = ("leak", "cues", "pairings", "pairings-picks", "methods-tuning", "methods", "pretrained", "additivity")


def _settings(model: type[Settings]) -> str:
    rows = [
        f"| `{name}` | {'' if field.default is None else f'`{field.default}`'} | {field.description} |"
        for name, field in model.model_fields.items()
    ]
    return "\n".join(["| Setting | At `paper` | Meaning |", "|---|---|---|", *rows])


def _couplings() -> str:
    rows = [f"| `{name}` | {', '.join(c.level_names)} | {c.describe()} |" for name, c in COUPLINGS.items()]
    return "\n".join(["| Name | Levels | Tree |", "|---|---|---|", *rows])


def _coverage(planned: list[Job]) -> str:
    """The seeds that all of a study's settings have. One that it shares with another study may have more."""
    store = open_store(PUBLISHED)
    counts = [len(store.seeds(family)) for family in {job.spec.family for job in planned}]
    if all(counts):
        return str(min(counts))
    return f"{sum(map(bool, counts))} of {len(counts)} settings" if any(counts) else ""


def _published() -> str:
    experiments: dict[str, tuple[Any, str | None]] = {
        "Du's couplings, ResNet": (DU, "resnet18"),
        "Du's couplings, MLP": (DU_COUPLED, "mlp"),
        "The ImageNet stem": ("remedies", "resnet18-imagenet-stem"),
        **{f"`{name}`": (name, None) for name in (*SLAB_STUDIES, *CHAPTERS)},
    }
    rows = [
        " | ".join([title, *(_coverage(plan(subjects, models=model, profile=profile)) for profile in PROFILES)])
        for title, (subjects, model) in experiments.items()
    ]
    return "\n".join(f"| {row} |" for row in ["Experiment | `quick` | `standard` | `paper`", "---|---|---|---", *rows])


def _argument(action: argparse.Action) -> str:
    """An entry of a definition list, which wraps on a phone where argparse's columns would not."""
    value = action.metavar or action.dest.upper()
    names = [flag if action.nargs == 0 else f"{flag} {value}" for flag in action.option_strings]
    names = names or [f"{value}{' ...' * (action.nargs == '+')}"]
    meaning = re.sub(r"(?<!\S)--[\w-]+", r"`\g<0>`", action.help or "")
    return ", ".join(f"`{name}`" for name in names) + f"\n: {meaning}" * bool(meaning)


def _command(name: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    usage = " ".join(parser.format_usage().removeprefix("usage: ").split())
    yield from (f"## hsb {name}", str(parser.description), f"```bash\n{usage}\n```")
    for group in parser._action_groups:
        if group not in (parser._positionals, parser._optionals):
            yield re.sub(r"--.*", r"`\g<0>`", f"{group.title}".capitalize()) + ":"
        yield from (_argument(action) for action in group._group_actions if action.dest != "help")


def _commands() -> str:
    (commands,) = (action for action in cli.parser()._actions if isinstance(action, argparse._SubParsersAction))
    return "\n\n".join(part for name, parser in commands.choices.items() for part in _command(name, parser))


def named(path: str) -> Any:
    """What a dotted name that starts with `hsb` or `figures` stands for."""
    first, *rest = path.split(".")
    return functools.reduce(getattr, rest, {"hsb": hsb_core, "figures": figures}[first])


def signature(path: str) -> str:
    given = inspect.signature(named(path)).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    short = [p.replace(default=...) if isinstance(p.default, dict) else p for p in bare]
    return f"```text\n{path}{inspect.Signature(short)}\n```".replace("Ellipsis", "...")


def measured(root: Path) -> str:
    """The tables that `python -m benchmarks` has written, and what it has not been run on."""
    files = sorted((root / "book/measured").glob("*.md"), reverse=True)
    gaps = {
        "-cuda-": "The CUDA path has not been run on a GPU",
        "steps-cpu-bf16": "The three loops have not been compared in bf16",
    }
    notes = [f"**{text}.**" for mark, text in gaps.items() if not any(mark in file.name for file in files)]
    return "\n\n".join([" ".join(notes), *(file.read_text(encoding="utf-8") for file in files)])


SECTIONS: dict[str, Callable[[], str]] = {
    "couplings": _couplings,
    "image_settings": lambda: _settings(Recipe),
    "slab_settings": lambda: _settings(SlabRecipe),
    "published": _published,
    "commands": _commands,
}
