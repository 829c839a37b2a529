"""Times everything on this machine, and writes the tables that the book's performance page shows."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import interfaces, steps
from hsb_core.experiments.provenance import provenance
from hsb_core.training.hardware import Hardware

MEASURED = interfaces.ROOT / "book/measured"
TITLES = {"steps": "A training step", "everyday": "Everyday commands", "whole-runs": "Whole runs"}


def write(part: str, rows: Iterator[list[str]], hardware: Hardware) -> None:
    made, lines = provenance(hardware.describe(), 0), list[str]()
    for row in rows:
        lines += ["| " + " | ".join(row) + " |", *([] if lines else ["|---" + "|--:" * (len(row) - 1) + "|"])]
        print("\n".join(lines[-1 if len(lines) > 2 else 0 :]), flush=True)
    where = f"{made['hardware']}, {made['threads']} threads, {made['precision']}"
    note = f"`python -m benchmarks {part}` on {where}, with torch {made['versions']['torch']}, {made['date']}."
    MEASURED.mkdir(exist_ok=True)
    text = "\n".join([f"### {TITLES[part]}: {made['device'].upper()}, {made['precision']}", "", *lines, "", note, ""])
    (MEASURED / f"{part}-{made['device']}-{made['precision']}.md").write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=TITLES, help="default: all, with whole-runs only on CUDA")
    hardware, chosen = Hardware.choose(), parser.parse_args().part
    for part in [chosen] if chosen else list(TITLES)[: 3 if hardware.device.type == "cuda" else 2]:
        with tempfile.TemporaryDirectory() as folder:
            timed = interfaces.everyday if part == "everyday" else interfaces.whole_runs
            write(part, steps.rows(hardware) if part == "steps" else timed(interfaces.Bench(Path(folder))), hardware)


if __name__ == "__main__":
    main()
