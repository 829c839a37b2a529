"""The scorecard as tables and text: its rows, the remarks on them, and their tallies."""

import html
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from hsb_book.claims.checks import Check
from hsb_book.claims.evidence import basis
from hsb_book.claims.judging import CAPPED, UNTESTED, Finding
from hsb_book.claims.remarks import Remark
from hsb_book.figures.summaries import grouped, spread, units
from hsb_core.views.tables import NO_MATHS, Table

YES, NO, OPEN = ("✓", "hsb-yes"), ("✗", "hsb-no"), ("", "hsb-open")  # a verdict's sign and style
LOOKS = {"holds": YES, "matches": YES, "does not hold": NO, "differs": NO, "mixed": ("~", "hsb-mixed")}
WORDS = {  # verdict -> its words after a count of one, and after any other
    "holds": ("holds", "hold"),
    "matches": ("matches", "match"),
    "mixed": ("is mixed", "are mixed"),
    "does not hold": ("does not hold", "do not hold"),
    "differs": ("differs", "differ"),
    CAPPED: (f"is {CAPPED}", f"are {CAPPED}"),
    UNTESTED: (f"is {UNTESTED}", f"are {UNTESTED}"),
}


def _measured(check: Check) -> str:
    digits = 0 if isinstance(check.values[0], int) else 2 if check.bound % 1 else 1
    needs = f" (needs\N{NBSP}{check.rule}\N{NBSP}{check.bound:g})" if check.rule else ""
    return f"{check.label}: {spread(check.values, digits)}{needs}"


def _detail(finding: Finding) -> str:
    """What a verdict that is neither yes nor no rests on."""
    seeds = f"in {sum(finding.by_seed)} of {len(finding.by_seed)} seeds"
    if finding.verdict == CAPPED:
        so_far = f"passes {seeds}" if len(finding.by_seed) > 1 else "passes" if finding.passes else "fails"
        return f"{finding.capped} of {len(finding.runs)} runs stopped at our cap, where the test {so_far}"
    return f"holds {seeds}" if finding.verdict == "mixed" else ""


def _row(finding: Finding) -> dict[str, str]:
    claim, checks = finding.claim, finding.checks
    ours = "; ".join(_measured(check) if claim.printed is None else spread(check.values, 2) for check in checks)
    return {
        "paper": claim.paper,
        "claim": claim.text,
        "variant": claim.variant,
        "printed": spread([claim.printed], 2),
        "ours": ours,
        "profile": finding.profile,
        "seeds": finding.seeds,
        "verdict": finding.verdict,
        "figure": claim.figures[0],
        "model": finding.model,
        "detail": _detail(finding),
        "anchor": claim.anchor,
    }


def _small(text: str) -> str:
    return text and f"<br><small>{text}</small>"


@dataclass(frozen=True, repr=False)
class Verdicts(Table):
    links: str = ""  # the folder of the figure pages, if claims link to them

    def __repr__(self) -> str:
        lines = []
        for paper, rows in self.frame.groupby("paper", sort=False):
            lines += ["", paper]
            for row in rows.itertuples():
                printed = f"; the paper has {row.printed}" if row.printed else ""
                lines.append(f"  {row.verdict.upper()}: {row.claim} ({row.variant}) [{row.figure}]")
                lines += [f"      {row.detail}"] if row.detail else []
                lines += [f"      {row.ours}{printed} ({row.profile} profile, seeds: {row.seeds})"] if row.ours else []
        return "\n".join([*lines[1:], "", self.caption])

    def _html_row(self, row: Any) -> str:
        """On the scorecard a row links to its claim, and on the claim's page it is that link's target."""
        claim = f'<a href="{self.links}/{row.figure}.html#{row.anchor}">{row.claim}</a>' if self.links else row.claim
        start = "<tr>" if self.links else f'<tr id="{row.anchor}">'
        sign, style = LOOKS.get(row.verdict, OPEN)
        cells = (
            claim + _small(row.variant),
            row.ours + _small(row.printed and f"the paper: {row.printed}") + _small(row.detail),
            f'<span class="{style}">{sign} {row.verdict}</span>'
            + _small(row.profile and f"{row.profile}, {row.seeds} seed{'s' * (row.seeds != '1')}"),
        )
        return start + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"

    def _repr_html_(self) -> str:
        escaped = self.frame.map(lambda text: "<br>".join(map(html.escape, text.split("; "))))
        rows = map(self._html_row, escaped.itertuples())
        head = "<thead><tr><th>Claim</th><th>Our measurement</th><th>Verdict</th></tr></thead>"
        return self.framed(f'<table class="table hsb-verdicts">{head}<tbody>{"".join(rows)}</tbody></table>')


def verdicts(findings: Sequence[Finding], caption: str = "", links: str = "") -> Verdicts:
    several = any(len(check.values) > 1 for finding in findings for check in finding.checks)
    return Verdicts(pd.DataFrame(map(_row, findings)), f"{caption} {units(several)}".strip(), links)


@dataclass(frozen=True, repr=False)
class Remarks:
    """The remarks on some findings, each once."""

    findings: Sequence[Finding]

    @property
    def remarks(self) -> list[Remark]:
        return list(dict.fromkeys(finding.remark for finding in self.findings if finding.remark))

    def __repr__(self) -> str:
        return "\n\n".join(textwrap.fill(f"{remark.title} {remark.text}", 100) for remark in self.remarks)

    def _repr_html_(self) -> str:
        return "".join(
            f'<p class="hsb-remark {NO_MATHS}"><b>{html.escape(remark.title)}</b> {html.escape(remark.text)}</p>'
            for remark in self.remarks
        )


def differences(findings: Sequence[Finding], links: str = "") -> Iterator[Remarks | Verdicts]:
    """The findings that depart from the papers, grouped under their remarks."""
    apart = [finding for finding in findings if not finding.agrees]
    for remark in sorted(dict.fromkeys(finding.remark for finding in apart), key=bool):
        group = [finding for finding in apart if finding.remark == remark]
        yield from [Remarks(group)] if remark else []
        yield replace(verdicts(group, links=links), caption="")


def _counted(findings: Sequence[Finding]) -> str:
    """As "7 of 9 hold, 2 are mixed"."""
    counts = Counter(finding.verdict for finding in findings)
    parts = [f"{counts[verdict]} {WORDS[verdict][counts[verdict] > 1]}" for verdict in WORDS if counts[verdict]]
    return ", ".join(parts).replace(" ", f" of {len(findings)} ", 1)


def _tallies(findings: Sequence[Finding]) -> Iterator[dict[str, str]]:
    """Counts of verdicts, each of one model at one profile."""
    groups = grouped((f for f in findings if f.checks), lambda f: (f.claim.paper, f.model, f.profile))
    for (paper, _, _), group in groups.items():
        yield {
            "Paper": paper,
            "Our runs": basis([run for finding in group for run in finding.runs]),
            "Statements": _counted([finding for finding in group if finding.claim.printed is None]),
            "Printed numbers": _counted([finding for finding in group if finding.claim.printed is not None]),
        }


def tally(findings: Sequence[Finding]) -> Table:
    return Table(pd.DataFrame(_tallies(findings)), "Each variant of a claim, such as another dataset, counts once.")


def summary(findings: Sequence[Finding]) -> str:
    """The tally as a list, in plain text."""
    lines = []
    for row in _tallies(findings):
        counts = " ".join(f"{kind}: {row[kind]}." for kind in ("Statements", "Printed numbers") if row[kind])
        lines.append(f"- {row['Paper']} ({row['Our runs']}). {counts}")
    return "\n".join(lines) or "These results test no claim."
