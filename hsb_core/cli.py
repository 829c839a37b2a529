"""The `hsb` command. Each subcommand imports what it needs, so `--help` is instant."""

import argparse
import io
import json
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from hsb_core import __version__
from hsb_core.errors import HSBError
from hsb_core.writing import check_outputs

Arguments = argparse.Namespace
OTHER_MODELS = "resnet18-imagenet-stem, mlp or hf:OWNER/NAME (a pretrained Hugging Face network)"


def _settings(pairs: Sequence[str], option: str = "--set") -> dict[str, str]:
    settings = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise HSBError(f"Cannot read {option} {pair!r}: write KEY=VALUE.")
        if name in settings:
            raise HSBError(f"{option} {name} is given twice: keep one (in a sweep, list values as {name}=A,B).")
        settings[name] = value
    return settings


def _seeds(text: str) -> Iterator[int]:
    for part in text.split(","):
        span = re.fullmatch(r"\s*(\d{1,30})\s*(?:-\s*(\d{1,30})\s*)?", part)
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise HSBError(f"Cannot read --seeds {text!r}: write numbers and rising ranges, such as 0-4,7.")
        yield from range(int(span[1]), int(span[2] or span[1]) + 1)


def _words(values: Sequence[str] | None) -> list[str] | None:
    return None if values is None else [word for value in values for word in value.split(",") if word != "none"]


def _run(args: Arguments) -> int:
    from hsb_core.lookup import NO_MODELS, make_spec
    from hsb_core.runs.obtaining import obtain
    from hsb_core.runs.store import open_store

    spec = make_spec(args.coupling, args.model, args.profile, args.seed, _settings(args.set))
    if args.model and "model" not in spec.subject:
        raise HSBError(NO_MODELS)
    result = obtain(spec, open_store(), args.device, args.retrain)
    text = f"{spec}\n{result.report()}\n{result.origin.capitalize()}: {result.path}"
    print(json.dumps(result.to_dict()) if args.json else text)
    return 0


def _sweep(args: Arguments) -> int:
    from hsb_core.sweeps.slurm import SlurmOptions
    from hsb_core.sweeps.sweep import sweep
    from hsb_core.sweeps.table import summarize
    from hsb_core.views.tables import summary_text, to_csv

    inputs = [path for path in map(Path, args.subjects) if path.is_file()]
    check_outputs([path for path in (args.csv, args.summary) if path], inputs)
    settings = {name: value.split(",") for name, value in _settings(args.set).items()}
    args.sbatch = _settings(args.sbatch, "--sbatch")
    table = sweep(
        args.subjects,
        models=_words(args.model),
        seeds=None if args.seeds is None else _seeds(args.seeds),
        grid={name: values for name, values in settings.items() if len(values) > 1},
        overrides={name: values[0] for name, values in settings.items() if len(values) == 1},
        analyses=_words(args.analyses),
        slurm={name: getattr(args, name) for name in SlurmOptions.model_fields if getattr(args, name)},
        **{name: getattr(args, name) for name in ("profile", "store", "on", "device", "workers", "threads")},
    )
    summary = summarize(table)
    for frame, path in ((table, args.csv), (summary, args.summary)):
        if path:
            to_csv(frame, path)
    print(summary_text(summary))
    if failed := int((table["error"] != "").sum()):
        print(f"{failed} of {len(table)} runs failed; running the sweep again does only those.", file=sys.stderr)
    return int(failed > 0)


def _means(pairs: Sequence[str]) -> dict[str, dict[str, str]]:
    means: dict[str, dict[str, str]] = {}
    for name, label in _settings(pairs, "--means").items():
        cue, colon, written = name.partition(":")
        if not colon:
            raise HSBError(f"Cannot read --means {name}={label}: write CUE:CLASS=LABEL, such as place:land=landbird.")
        means.setdefault(cue, {})[written] = label
    return means


def _audit(args: Arguments) -> int:
    from hsb_core.metrics.audit import audit

    check_outputs([args.html] if args.html else [], [args.file])
    cues = [cue.strip() for value in args.cues for cue in value.split(",") if cue.strip()]
    result = audit(args.file, args.label, args.prediction, cues, means=_means(args.means), exact=args.exact)
    if args.html:
        from hsb_core.views.explorer import ConfusionExplorer

        ConfusionExplorer(result).save_html(args.html)
    print(result.report())
    return 0


def _data(args: Arguments) -> int:
    from hsb_core.data import datasets
    from hsb_core.environment import data_folder

    for name in datasets.READERS:
        sizes = ", ".join(f"{len(labels):,} {split}" for split, (_, labels) in datasets.load(name).items())
        print(f"{name}: {sizes} images in {data_folder()}, checksums verified")
    return 0


def _claims(args: Arguments) -> int:
    from hsb_book.claims.display import Remarks, summary, verdicts
    from hsb_book.claims.judging import scorecard
    from hsb_core.views.tables import to_csv

    check_outputs([args.csv] if args.csv else [], [])
    if args.store and not args.store.is_dir():
        raise HSBError(f"There is no folder {args.store}: check --store.")
    findings = scorecard(args.store) if args.store else scorecard()
    table = verdicts(findings)
    if args.csv:
        to_csv(table.frame, args.csv)
    print("\n\n".join(filter(None, map(str, (table, Remarks(findings), summary(findings))))))
    return 0


def _book(args: Arguments) -> int:
    from hsb_book.build.book import build

    print(f"The book is at {build(args.folder.resolve(), args.workers)}")
    return 0


def _init(args: Arguments) -> int:
    from hsb_book.build.sources import copy_to

    copy_to(args.folder)
    print(f"Copied the book's sources and notebooks to {args.folder}. Build them there with `hsb book`.")
    return 0


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="hsb", description="Experiments on hierarchical simplicity bias.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(name: str, action: object, text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.", allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    run = command("run", _run, "train one model, or load that run if it is stored")
    run.add_argument("coupling", metavar="NAME|FILE.yml", help="a coupling such as mnist-cifar, or lms5, lms7, ms57")
    run.add_argument("--model", help=f"resnet18 (default), {OTHER_MODELS}")
    run.add_argument("--seed", default=0, help="default: 0")
    run.add_argument("--retrain", action="store_true", help="train even if the run is stored")
    run.add_argument("--json", action="store_true", help="print the metrics, counts and provenance as JSON")

    sweep = command("sweep", _sweep, "do many runs, skipping finished ones")
    sweep.add_argument("subjects", nargs="+", metavar="NAME|FILE.yml", help="couplings, slab datasets or studies")
    sweep.add_argument(
        "--model",
        "--models",
        action="append",
        metavar="A,B",
        help=f"models to cross them with: resnet18, {OTHER_MODELS}",
    )
    sweep.add_argument("--seeds", "--seed", metavar="0-4", help="default: 0, or a study's own number")
    sweep.add_argument("--analyses", action="append", metavar="A,B", help="dfr, probes, additivity or none")
    sweep.add_argument("--csv", type=Path, metavar="FILE", help="write one row a run")
    sweep.add_argument("--summary", type=Path, metavar="FILE", help="write means and standard deviations")
    sweep.add_argument("--store", metavar="DIR", help="keep results in this folder, and look nowhere else")
    sweep.add_argument("--workers", metavar="N", help="runs at a time; default: every core or GPU")
    sweep.add_argument("--threads", metavar="N", help="threads a run")
    sweep.add_argument("--on", default="local", metavar="local|slurm", help="default: local")
    cluster = sweep.add_argument_group("with --on slurm")
    cluster.add_argument("--partition", help="passed to sbatch")
    cluster.add_argument("--account", help="passed to sbatch")
    cluster.add_argument("--qos", help="passed to sbatch")
    cluster.add_argument("--constraint", help="passed to sbatch")
    cluster.add_argument("--gpus", metavar="[TYPE:]N", help="GPUs a job, each for a run of its own; default: 0")
    cluster.add_argument("--time", help="minutes or HH:MM:SS a job; default: 120")
    cluster.add_argument("--memory", metavar="8G", help="memory a job")
    cluster.add_argument("--sbatch", action="append", default=[], metavar="KEY=VALUE", help="any other sbatch option")

    for sub, values in ((run, "KEY=VALUE"), (sweep, "KEY=A,B")):
        sub.add_argument("--profile", default="quick", help="quick (default), standard or paper")
        sub.add_argument("--set", action="append", default=[], metavar=values, help="change a setting")
        sub.add_argument("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")

    audit = command("audit", _audit, "find which cues a table of predictions follows, from any model or person")
    audit.add_argument("file", type=Path, metavar="FILE", help="a CSV file with a row for each example")
    audit.add_argument("--label", required=True, metavar="COLUMN", help="the right answer")
    audit.add_argument("--prediction", required=True, metavar="COLUMN", help="the answer given")
    audit.add_argument("--cues", action="extend", nargs="+", required=True, metavar="A,B", help="the cues' columns")
    audit.add_argument(
        "--means", action="extend", nargs="+", default=[], metavar="CUE:CLASS=LABEL", help="the label that a cue names"
    )
    audit.add_argument("--html", type=Path, metavar="FILE", help="also write the explorer, as one page")
    audit.add_argument("--exact", action="store_true", help="keep apart classes that differ only in case or separators")

    claims = command("claims", _claims, "show each claim of both papers beside our measurement")
    claims.add_argument("--csv", type=Path, metavar="FILE", help="also write the scorecard")
    claims.add_argument("--store", type=Path, metavar="DIR", help="judge by these results, not the published ones")
    command("data", _data, "download and verify the full datasets")
    book = command("book", _book, "run the notebooks that changed, and build the book into _build/html")
    book.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: here")
    book.add_argument("--workers", metavar="N", help="notebooks at a time; default: every core")
    init = command("init", _init, "copy the book's sources and notebooks into a new folder")
    init.add_argument("folder", type=Path, metavar="DIR", help="where to copy them")
    return top


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console's encoding may lack a sign or a class's letters
    try:
        status = args.action(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except MemoryError:
        print("hsb: out of memory. Lower the sizes, or raise this process's limit.", file=sys.stderr)
        return 2
    except HSBError as error:
        print(f"hsb: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("hsb: interrupted. Finished runs are stored, and the same command goes on from here.", file=sys.stderr)
        return 128 + signal.SIGINT
