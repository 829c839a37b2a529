"""Plain words on the published results that differ from the papers."""

import functools
import tomllib
from dataclasses import dataclass
from pathlib import Path

Row = tuple[str, ...]  # a scorecard row and its evidence: claim, variant, profile, seeds, verdict


@dataclass(frozen=True)
class Remark:
    title: str
    text: str


@functools.cache
def remarks() -> dict[Row, Remark]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["remark"]
    return {
        tuple(row): Remark(entry["title"], " ".join(entry["text"].split()))
        for entry in entries
        for row in entry["rows"]
    }
