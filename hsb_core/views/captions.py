"""Every figure, table and widget says what it shows, so that nobody takes a small run for the paper's protocol."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from hsb_core.runs.spec import marked


def count_seeds(families: Iterable[str]) -> str:
    """Runs per configuration, as "3" or "1 to 3"."""
    counts = Counter(families).values()
    return str(min(counts)) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"


def caption(runs: Iterable[Any]) -> str:
    """The profile, the overrides that all `runs` share, and their seeds."""
    specs = list({run.spec.name: run.spec for run in runs}.values())
    shared = {k: v for k, v in specs[0].overrides.items() if all(spec.overrides.get(k) == v for spec in specs)}
    profiles = " and ".join(dict.fromkeys(spec.profile for spec in specs))
    seeds = {spec.seed for spec in specs}
    count = f"seed {specs[0].seed}" if len(seeds) == 1 else f"{count_seeds(spec.family for spec in specs)} seeds"
    return marked(f"{profiles.capitalize()} profile", shared) + f"; {count}."
