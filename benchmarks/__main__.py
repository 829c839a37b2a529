"""Times everything on this machine, and writes the tables that the book's performance page shows."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import busy, interfaces, steps
from hsb_core.runs.provenance import provenance
from hsb_core.training import devices
from hsb_core.training.hardware import Hardware

MEASURED = interfaces.ROOT / "book/measured"
TITLES = {
    "steps": "A training step",
    "kernels": "What each CPU measure is worth",
    "methods": "A step of each method, against plain training",
    "busy": "Beside one busy process",
    "everyday": "Everyday commands",
    "whole-runs": "Whole runs",
}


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
    parser.add_argument("part", nargs="?", choices=TITLES, help="default: all; whole-runs on CUDA, kernels elsewhere")
    chosen, hardware = parser.parse_args().part, devices.choose()
    skipped = "kernels" if hardware.device.type == "cuda" else "whole-runs"
    for part in [chosen] if chosen else [part for part in TITLES if part != skipped]:
        with tempfile.TemporaryDirectory() as folder:
            bench = interfaces.Bench(Path(folder))
            tables = {
                "steps": steps.rows(hardware),
                "kernels": steps.each_kernel(),
                "methods": steps.each_method(hardware),
                "busy": busy.rows(bench),
                "everyday": interfaces.everyday(bench),
                "whole-runs": interfaces.whole_runs(bench),
            }
            write(part, tables[part], hardware)


if __name__ == "__main__":
    main()
