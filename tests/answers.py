"""Holds the paragraph under a page's title, its answer, to the published results."""

import json
from statistics import fmean

from conftest import ROOT

from hsb_book.build import page_parameters
from hsb_book.claims.evidence import basis
from hsb_core.runs.store import PUBLISHED, open_store
from hsb_core.sweeps.plan import plan


class Runs(list):
    def of(self, subject=None, **where):
        """Those of one coupling or dataset, and with these values of `model`, `profile` or any setting."""

        def value(spec, name):
            described = spec.subject | {"profile": spec.profile}
            return described[name] if name in described else spec.setting(name)

        chosen = [run for run in self if subject is None or subject in run.spec.subject.values()]
        chosen = [run for run in chosen if all(value(run.spec, name) == wanted for name, wanted in where.items())]
        assert chosen, f"No run of {subject} has {where}."
        return Runs(chosen)

    def values(self, measure):
        """For each run, an attribute by its name, or a function of it."""
        return [measure(run) if callable(measure) else getattr(run, measure) for run in self]

    def mean(self, measure):
        return fmean(self.values(measure))


def notebook(name):
    (path,) = ROOT.glob(f"[bn]*/{name}.ipynb")
    return path


def published(name):
    """The results that the book shows on a page."""
    chosen, runs = page_parameters.of(notebook(name)), {}
    for entry, arguments in json.loads(notebook(name).read_bytes())["metadata"]["hsb"].items():
        prefix = entry.removesuffix("runs")
        seeds = range(chosen[f"{prefix}seeds"]) if f"{prefix}seeds" in chosen else None
        protocol = {"profile": chosen[f"{prefix}profile"]}
        for job in plan(seeds=seeds, usual_analyses=False, **(protocol | arguments)):
            runs[job.spec.name] = job.load(open_store(PUBLISHED))
    return Runs(runs.values())


def expect_answer(name, text, runs=()):
    """The page opens with `text`, and then names the `runs` that it is from, since a reader may run others."""
    source = f" <br><small>From the published runs: {basis(runs)}. Other runs may differ.</small>" if runs else ""
    expected = " ".join((text + source).split())
    _, answer, *_ = "".join(json.loads(notebook(name).read_bytes())["cells"][0]["source"]).split("\n\n")
    assert " ".join(answer.split()) == expected, f"By the published results, {name} should open with:\n{expected}"
