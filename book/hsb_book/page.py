"""A notebook's parameters, how it shows and saves its figures, and what it says of its runs."""

import html
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from matplotlib.figure import Figure

from hsb_book import parameters, phone, provenance
from hsb_book.claims.display import Remarks, verdicts
from hsb_book.claims.evidence import FULLEST_FIRST, Evidence
from hsb_book.claims.judging import judge
from hsb_book.claims.rules import CLAIMS
from hsb_book.figures.summaries import grouped
from hsb_book.paper import is_full_protocol
from hsb_core.environment import home_folder
from hsb_core.errors import HSBError
from hsb_core.runs import store
from hsb_core.runs.spec import Result, describe_overrides
from hsb_core.views.captions import caption
from hsb_core.views.explorer import ConfusionExplorer
from hsb_core.views.style import Plot
from hsb_core.views.tables import NO_MATHS, Table, paragraph, to_csv, with_index_as_columns
from hsb_core.views.widget import Widget
from hsb_core.writing import writable_folder

ORIGINS = {
    "trained": "trained now",
    "loaded": "loaded from your store",
    "published": "loaded from the published results",
}


class BookStore(store.Store):
    """While the book is built, published results come first, and nothing above `quick` is trained."""

    def folders(self, name: str) -> list[Path]:
        return [store.PUBLISHED, self.folder]

    def seeds(self, family: str) -> list[int]:
        return store.open_store(store.PUBLISHED).seeds(family)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        if "-quick-" not in name:
            raise HSBError("The build trains nothing above quick: run this notebook first, or drop its `hsb` metadata.")
        with super().lock(name):
            yield


def _save(view: Any, stem: Path) -> None:
    if isinstance(view, Table):
        to_csv(view.numbers, f"{stem}.csv")
    elif isinstance(view, Widget):
        for name, plot in view.plots().items():
            _save(plot, stem.with_name("-".join([stem.name, *re.findall(r"[\w.]+", name)])[:200]))
        if isinstance(view, ConfusionExplorer):
            _save(view.table(), Path(f"{stem}-counts"))
            view.save_html(f"{stem}.html")
    elif isinstance(view, Plot):
        for extension in ("pdf", "png"):
            view.save(f"{stem}.{extension}")


class Page:
    """The first call of every notebook. It checks the notebook's parameters, and keeps them in `values`."""

    def __init__(self, name: str, **declared: Any) -> None:
        self.name, self.values = name, parameters.check(declared)
        self.results: dict[str, Result] = {}  # all that the page has recorded, by name
        if folder := self.values.get("save"):
            writable_folder(Path(folder).expanduser(), "choose another folder to save into")
        if os.environ.get("HSB_BOOK"):
            store.use(BookStore(home_folder() / "results", home_folder()))

    def record(self, results: Iterable[Result]) -> None:
        """Say which runs these are and where they came from, and keep them for `claims` and `provenance`."""
        new = [self.results.setdefault(result.spec.name, result) for result in results]
        origins = [result.origin for result in new]
        counts = ", ".join(f"{origins.count(origin)} {text}" for origin, text in ORIGINS.items() if origin in origins)
        full = all(is_full_protocol(result.spec.profile, self.values.get("overrides")) for result in new)
        warning = "" if full else " This is not the paper's full protocol: the profile sets the size of a run."
        self.say(f"{caption(new)}{warning} Runs: {counts}.", "hsb-protocol")

    def say(self, text: str, style: str = "hsb-text") -> None:
        """Show a computed sentence."""
        display({"text/html": paragraph(text, style), "text/plain": text}, raw=True)

    def show(self, name: str, *views: Any) -> None:
        """Show plots, widgets or tables. With the parameter `save`, also write them as PDF and PNG, or as CSV."""
        views = tuple(self._dressed(view, name) for view in views)
        for view in views:
            for_book = isinstance(view, Plot) and os.environ.get("HSB_BOOK")
            display(view, metadata=phone.metadata(view) if for_book else None)
        if folder := self.values.get("save"):
            for kind in grouped(views, lambda view: isinstance(view, Table)).values():
                for number, view in enumerate(kind, start=1):
                    stem = Path(folder).expanduser() / (f"{self.name}-{name}" + f"-{number}" * (number > 1))
                    _save(view, stem)
                    if isinstance(view, Plot) and view.numbers is not None:
                        to_csv(view.numbers, f"{stem}-numbers.csv")

    def _dressed(self, view: Any, name: str) -> Any:
        """A DataFrame as a table, and anything of Matplotlib's or seaborn's as a plot."""
        if isinstance(view, pd.DataFrame):
            return Table(with_index_as_columns(view), caption(self.results.values()) if self.results else "")
        figure = getattr(view, "figure", None)
        return Plot(figure, name) if isinstance(figure, Figure) and not isinstance(view, Plot) else view

    def claims(self) -> None:
        """Show the paper's claims about this figure, judged on the recorded runs."""
        overrides, by_profile = self.values.get("overrides"), grouped(self.results.values(), lambda r: r.spec.profile)
        tiers = [
            Evidence(by_profile[profile], profile, overrides) for profile in FULLEST_FIRST if profile in by_profile
        ]
        findings = [judge(claim, *tiers) for claim in CLAIMS if self.name in claim.figures]
        tested = [finding for finding in findings if finding.checks]
        if tested:
            self.show("claims", verdicts(tested, f"With {describe_overrides(overrides)}." if overrides else ""))
            if any(finding.remark for finding in tested):
                display(Remarks(tested))
        else:
            self.say("These runs test none of the paper's claims.")

    def provenance(self) -> None:
        """Show the command that makes this page, what made its runs, and what it would cost to train them again."""
        command, results = provenance.command(self.name, self.values), list(self.results.values())
        text = provenance.cost(results, "retrain" in self.values)
        code = re.sub(r"-[pr] \S+", r"<span>\g<0></span>", html.escape(command))  # no line break after "-"
        body = f'<div class="highlight hsb-command {NO_MATHS}"><pre>{code}</pre></div>{paragraph(text, "hsb-note")}'
        used = [str(result.path) for result in results if result.origin != "published" and os.environ.get("HSB_BOOK")]
        display({"text/html": body, "text/plain": f"{command}\n{text}"}, metadata={"hsb_results": used}, raw=True)
