"""The reference pages' tables and signatures, written from the code so that they cannot go stale."""

import argparse
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hsb_core
from hsb_core import cli, slabs
from hsb_core.data.slab_recipe import SlabRecipe
from hsb_core.experiments import jobs
from hsb_core.experiments.catalog import COUPLINGS, DU, DU_COUPLED
from hsb_core.experiments.scorecard import count_seeds
from hsb_core.experiments.store import PUBLISHED, Store
from hsb_core.experiments.studies import SLAB_STUDIES
from hsb_core.spec import PROFILES, Recipe, Settings
from hsb_core.views.captions import describe_tree


def _settings(model: type[Settings]) -> str:
    rows = [
        f"| `{name}` | {'' if field.default is None else f'`{field.default}`'} | {field.description} |"
        for name, field in model.model_fields.items()
    ]
    return "\n".join(["| Setting | At `paper` | Meaning |", "|---|---|---|", *rows])


def _couplings() -> str:
    rows = [f"| `{name}` | {', '.join(c.level_names)} | {describe_tree(c)} |" for name, c in COUPLINGS.items()]
    return "\n".join(["| Name | Levels | Tree |", "|---|---|---|", *rows])


def _coverage(planned: list[jobs.Job]) -> str:
    store, families = Store(PUBLISHED), {job.spec.family for job in planned}
    seeds = [family for family in families for _ in store.seeds(family)]
    if 0 < len(set(seeds)) < len(families):
        return f"{len(set(seeds))} of {len(families)} settings"
    return count_seeds(seeds) if seeds else ""


def _published() -> str:
    experiments: dict[str, tuple[Any, str | None]] = {
        "Du's couplings, ResNet": (DU, "resnet18"),
        "Du's couplings, MLP": (DU_COUPLED, "mlp"),
        "The ImageNet stem": ("remedies", "resnet18-imagenet-stem"),
        **{f"`{name}`": (name, None) for name in (*SLAB_STUDIES, "leak", "cues")},
    }
    rows = [
        " | ".join([title, *(_coverage(jobs.plan(subjects, models=model, profile=profile)) for profile in PROFILES)])
        for title, (subjects, model) in experiments.items()
    ]
    return "\n".join(
        f"| {row} |" for row in ["Seeds published | `quick` | `standard` | `paper`", "---|---|---|---", *rows]
    )


def _commands() -> str:
    (commands,) = (action for action in cli.parser()._actions if isinstance(action, argparse._SubParsersAction))
    return "\n\n".join(f"## hsb {name}\n\n```text\n{sub.format_help()}```" for name, sub in commands.choices.items())


def _entry(name: str, item: Any) -> str:
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(item).parameters.values() if p.name != "self"]
    return f"### {name}\n\n```text\nhsb.{name}{inspect.Signature(bare)}\n```\n\n{inspect.getdoc(item)}"


def _api() -> str:
    items = {name: getattr(hsb_core, name) for name in hsb_core.__all__ if name not in ("slabs", "HSBError")}
    items["Coupling.build"] = items["Coupling"].build
    items |= {f"slabs.{name}": getattr(slabs, name) for name in slabs.__all__}
    return "\n\n".join(_entry(name, items[name]) for name in sorted(items, key=str.lower))


def measured(root: Path) -> str:
    """The tables that `python -m benchmarks` has written, and what it has not been run on."""
    files = sorted((root / "book/measured").glob("*.md"), reverse=True)
    gaps = {"-cuda-": "The CUDA path has not been run on a GPU", "-cpu-bf16": "No CPU with native bf16 has been timed"}
    notes = [f"**{text}.**" for mark, text in gaps.items() if not any(mark in file.name for file in files)]
    return "\n\n".join([" ".join(notes), *(file.read_text(encoding="utf-8") for file in files)])


SECTIONS: dict[str, Callable[[], str]] = {
    "couplings": _couplings,
    "image_settings": lambda: _settings(Recipe),
    "slab_settings": lambda: _settings(SlabRecipe),
    "published": _published,
    "commands": _commands,
    "api": _api,
}
