"""Every figure, table and widget says what it shows, so that nobody takes a small run for the paper's protocol."""

from collections.abc import Iterable
from typing import Any

from hsb_core.data.coupling import Coupling
from hsb_core.experiments.scorecard import count_seeds
from hsb_core.experiments.specs import marked


def caption(runs: Iterable[Any]) -> str:
    """The profile, the overrides that all `runs` share, and their seeds."""
    specs = list({run.spec.name: run.spec for run in runs}.values())
    shared = {k: v for k, v in specs[0].overrides.items() if all(spec.overrides.get(k) == v for spec in specs)}
    profiles = " and ".join(dict.fromkeys(spec.profile for spec in specs))
    seeds = {spec.seed for spec in specs}
    count = f"seed {specs[0].seed}" if len(seeds) == 1 else f"{count_seeds(spec.family for spec in specs)} seeds"
    return marked(f"{profiles.capitalize()} profile", shared) + f"; {count}."


def describe_tree(coupling: Coupling) -> str:
    """The tree on one line, such as "1: automobile, cat; 2: dog, truck"."""
    parts = []
    for leaves in coupling.groups().values():
        above = " + ".join(coupling.paths[leaves[0]][:-1])
        parts.append((f"{above}: " if above else "") + ", ".join(coupling.labels[leaf] for leaf in leaves))
    return "; ".join(parts)
