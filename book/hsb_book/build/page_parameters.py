"""Chooses the parameters with which the build runs a notebook: the fullest published profile, and its seeds.

A notebook lists its runs in its metadata, as `hsb: {"runs": {"subjects": [...], "models": [...]}}`, with the
arguments of `hsb.sweep`. An entry `other_runs` sets `other_profile` and `other_seeds` in the same way.
"""

import itertools
import json
from pathlib import Path
from typing import Any

import papermill

from hsb_book.claims.evidence import FULLEST_FIRST
from hsb_core.runs.store import PUBLISHED, open_store
from hsb_core.sweeps.plan import plan


def _published(runs: dict[str, Any], seeds: int | None) -> bool:
    return all(job.load(open_store(PUBLISHED)) for job in plan(seeds=seeds, usual_analyses=False, **runs))


def of(notebook: Path) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    for entry, runs in json.loads(notebook.read_bytes())["metadata"].get("hsb", {}).items():
        prefix = entry.removesuffix("runs")
        takes_seeds = f"{prefix}seeds" in papermill.inspect_notebook(notebook)
        needed = 0 if takes_seeds else None  # the first seed, or all that its study has
        for profile in FULLEST_FIRST:
            asked = {"profile": profile} | runs
            if _published(asked, needed):
                chosen[f"{prefix}profile"] = profile
                if takes_seeds:
                    chosen[f"{prefix}seeds"] = next(n for n in itertools.count() if not _published(asked, n))
                break
    return chosen
