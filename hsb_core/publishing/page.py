"""A notebook's parameters, its runs, and how it shows them."""

import html
import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from IPython.display import display

from hsb_core.environment import in_book
from hsb_core.errors import HSBError
from hsb_core.experiments import evidence, jobs, sweep
from hsb_core.experiments.claims import CLAIMS
from hsb_core.experiments.result import Result
from hsb_core.experiments.scorecard import UNTESTED, judge
from hsb_core.experiments.specs import Spec, describe_overrides, is_full_protocol
from hsb_core.experiments.store import PUBLISHED, Store
from hsb_core.publishing import parameters
from hsb_core.spec import WIDTHS
from hsb_core.views.captions import caption
from hsb_core.views.explorer import ConfusionExplorer
from hsb_core.views.figure import Plot
from hsb_core.views.reports import grouped
from hsb_core.views.tables import NO_MATHS, Table, paragraph, to_csv
from hsb_core.views.verdicts import Remarks, verdicts

IN_PROCESS = 2  # more runs than this go to worker processes
ORIGINS = {
    "trained": "trained now",
    "loaded": "loaded from your store",
    "published": "loaded from the published results",
}


def _published(planned: list[jobs.Job]) -> list[jobs.Job]:
    """The published ones of these jobs, with any further seeds of image runs. Empty if the first seed has gaps."""
    store, first = Store(PUBLISHED), min(job.spec.seed for job in planned)
    candidates = {
        (spec := replace(job.spec, seed=seed)).name: replace(job, spec=spec)
        for job in planned
        for seed in (store.seeds(job.spec.family) if isinstance(job.spec, Spec) else [job.spec.seed])
    }
    found = {name: job for name, job in candidates.items() if job.load(store)}
    return list(found.values()) if all(job.spec.name in found for job in planned if job.spec.seed == first) else []


def _save(view: Any, stem: Path) -> None:
    if isinstance(view, Table):
        to_csv(view.frame.assign(note=view.caption), f"{stem}.csv")
        return
    plot = view if isinstance(view, Plot) else view.plot()
    plot.save(f"{stem}.pdf")
    plot.save(f"{stem}.png")
    if isinstance(view, ConfusionExplorer):
        _save(view.table(), Path(f"{stem}-counts"))


class Page:
    """The first call of every notebook: it checks the notebook's parameters, and keeps them as attributes."""

    def __init__(self, name: str, **declared: Any) -> None:
        self.name, self.values, self.store = name, parameters.check(declared), Store()
        self.results: dict[str, Any] = {}  # all that the page has used, by name
        if folder := self.values.get("save"):
            try:
                Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise HSBError(f"Cannot save into {folder} ({error.strerror}): choose another folder.") from None

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("values", {}):
            raise AttributeError(name)
        return self.values[name]

    def _plan(self, subjects: Any, profile: str, **options: Any) -> list[jobs.Job]:
        seed, count = self.values.get("seed", 0), self.values.get("seeds")
        defaults: dict[str, Any] = {
            "models": self.values.get("model"),
            "overrides": self.values.get("overrides"),
            "usual_analyses": False,
        }
        seeds = range(seed, seed + count) if count else None
        return jobs.plan(subjects, profile=profile, first_seed=seed, seeds=seeds, **defaults | options)

    def specs(self, *subjects: Any) -> list[Any]:
        """What would be run, for figures that need only the data."""
        return [job.spec for job in self._plan(subjects, self.values.get("profile", "quick"))]

    def runs(self, *subjects: Any, **options: Any) -> list[Any]:
        """The results of couplings, slab datasets or studies, trained if they are not stored.

        The book shows the fullest profile that is published, with the seeds it has. `options` are as for `hsb.sweep`.
        """
        for profile in evidence.FULLEST_FIRST if in_book() else ():
            wanted = self._plan(subjects, profile, **options)
            if planned := _published(wanted):
                break
        else:
            planned = wanted = self._plan(subjects, self.values.get("profile", "quick"), **options)
        retrain = self.values.get("retrain", False)
        again = [job for job in planned if retrain and job.spec.name not in self.results]
        new = {job.spec.name for job in planned if job in again or not self.store.find(job.spec.name)}
        self._complete(again, retrain=True)
        self._complete([job for job in planned if not job.load(self.store)], retrain=False)
        results: list[Any] = [job.load(self.store) for job in planned]
        for result in results:
            earlier = self.results.get(result.spec.name, result)
            result.origin = "trained" if result.spec.name in new else earlier.origin
            self.results[result.spec.name] = result
        self._announce(results, sum(job.spec.name not in self.results for job in wanted))
        return results

    def _complete(self, missing: list[jobs.Job], retrain: bool) -> None:
        device, errors = self.values.get("device", "auto"), {}
        if len(missing) > IN_PROCESS and not in_book():  # the book has a notebook on every core already
            errors = sweep.complete(missing, self.store, device=device, retrain=retrain)
        else:
            for job in missing:
                errors = errors or jobs.work([job], self.store, device, retrain)
        if errors:
            raise HSBError(next(iter(errors.values())))

    def _announce(self, results: Sequence[Any], unpublished: int) -> None:
        origins = [result.origin for result in results]
        counts = ", ".join(f"{origins.count(o)} {text}" for o, text in ORIGINS.items() if o in origins)
        full = is_full_protocol(results[0].spec.profile, self.values.get("overrides"))
        warning = "" if full else " This is not the paper's full protocol."
        rest = f"; {unpublished} with further seeds not published" if unpublished else ""
        self.say(f"{caption(results)}{warning} Runs: {counts}{rest}.", "hsb-protocol")

    def others(self, runs: Sequence[Result]) -> list[Result]:
        """`runs`, then the stored runs of their coupling with other models, profiles and seeds."""
        first = runs[0].spec
        stored = evidence.stored(first.coupling, self.store, WIDTHS, overrides=self.values.get("overrides"))
        return [*runs, *(result for result in stored if result.spec.name not in {run.spec.name for run in runs})]

    def say(self, text: str, style: str = "hsb-text") -> None:
        """Show a computed sentence."""
        display({"text/html": paragraph(text, style), "text/plain": text}, raw=True)

    def show(self, name: str, *views: Any) -> None:
        """Show plots, widgets or tables. With the parameter `save`, also write them as PDF and PNG, or as CSV."""
        for view in views:
            display(view)
            if folder := self.values.get("save"):
                _save(view, Path(folder).expanduser() / f"{self.name}-{name}")

    def claims(self) -> None:
        """Show the paper's claims about this figure, judged on this page's runs."""
        results = list(self.results.values())
        by_profile = {p: [r for r in results if r.spec.profile == p] for p in evidence.FULLEST_FIRST}
        tiers = [evidence.Evidence(runs, p, self.values.get("overrides")) for p, runs in by_profile.items() if runs]
        findings = [judge(claim, *tiers) for claim in CLAIMS if self.name in claim.figures]
        tested = [finding for finding in findings if finding.checks]
        if shown := [f for f in tested if f.verdict != UNTESTED] or tested:  # the page has shown those numbers
            overrides = self.values.get("overrides")
            self.show("claims", verdicts(shown, f"With {describe_overrides(overrides)}." if overrides else ""))
            if any(finding.remark for finding in tested):
                display(Remarks(tested))
        else:
            self.say("These runs test none of the paper's claims.")

    def provenance(self) -> None:
        """Show the command that makes this page, and what made its runs."""
        results = list(self.results.values())
        profiles = list(dict.fromkeys(result.spec.profile for result in results)) or [self.values.get("profile")]
        commands = []
        for profile in profiles:
            words = ["papermill", f"notebooks/{self.name}.ipynb", "out.ipynb"]
            for name, value in (self.values | {"profile": profile}).items():
                if name not in ("device", "retrain", "save") and (value or value == 0):
                    words += ["-p", name, json.dumps(value) if isinstance(value, dict) else str(value)]
            commands.append(shlex.join(words))
        machines = grouped((result.provenance for result in results), _machine)
        made = [f"{machine}; {_origins(group)}." for machine, group in machines.items()]
        seconds = sum(result.provenance["seconds"] for result in results)
        lines = [
            f"{len(results)} run{'s' * (len(results) > 1)}, {seconds / 60:,.1f} minutes of wall time in all:",
            *made,
        ]
        text = " ".join(lines) if results else "This page trains nothing."
        code = re.sub(r"-p \S+", r"<span>\g<0></span>", html.escape("\n".join(commands)))  # no line break after "-"
        body = f'<pre class="hsb-command {NO_MATHS}">{code}</pre>{paragraph(text, "hsb-note")}'
        used = [str(result.path) for result in results if result.origin != "published" and in_book()]
        display(
            {"text/html": body, "text/plain": "\n".join([*commands, text])}, metadata={"hsb_results": used}, raw=True
        )


def _machine(made: dict[str, Any]) -> str:
    threads = f", {made['threads']} thread{'s' * (made['threads'] > 1)}" if made["device"] == "cpu" else ""
    return f"{made['hardware']}{threads}, {made['precision']}, torch {made['versions']['torch']}"


def _origins(runs: list[dict[str, Any]]) -> str:
    """The code that made some runs, and when."""
    code = (
        f"commit {made['commit']}" if made["commit"] else f"hsb_core {made['versions']['hsb_core']}" for made in runs
    )
    return ", ".join([*dict.fromkeys(code), *sorted({made["date"] for made in runs})])
