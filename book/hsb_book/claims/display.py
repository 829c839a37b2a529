"""The scorecard as a table."""

import html
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from hsb_book.claims.evidence import FULLEST_FIRST
from hsb_book.claims.judging import Finding
from hsb_book.claims.remarks import Remark
from hsb_book.claims.rules import Check
from hsb_book.figures.summaries import spread, units
from hsb_core.views.tables import NO_MATHS, Table

SIGNS = {"holds": "✓", "matches": "✓", "does not hold": "✗", "differs": "✗"}


def _measured(check: Check) -> str:
    digits = 0 if isinstance(check.values[0], int) else 2 if check.bound % 1 else 1
    needs = f" (needs\N{NBSP}{check.rule}\N{NBSP}{check.bound:g})" if check.rule else ""
    return f"{check.label}: {spread(check.values, digits)}{needs}"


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
    }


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
                lines += [f"      {row.ours}{printed} ({row.profile} profile, seeds: {row.seeds})"] if row.ours else []
        return "\n".join([*lines[1:], "", self.caption])

    def _repr_html_(self) -> str:
        rows = []
        for row in self.frame.map(lambda text: "<br>".join(map(html.escape, text.split("; ")))).itertuples():
            claim = f'<a href="{self.links}/{row.figure}.html">{row.claim}</a>' if self.links else row.claim
            ours = row.ours + (f"<br><small>the paper: {row.printed}</small>" if row.printed else "")
            basis = (
                f"<br><small>{row.profile}, {row.seeds} seed{'s' * (row.seeds != '1')}</small>" if row.profile else ""
            )
            sign = SIGNS.get(row.verdict, "")
            verdict = (
                f'<span class="hsb-{"yes" if sign == "✓" else "no" if sign else "open"}">{sign} {row.verdict}</span>'
            )
            rows.append(
                f"<tr><td>{claim}<br><small>{row.variant}</small></td><td>{ours}</td><td>{verdict}{basis}</td></tr>"
            )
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


def summary(findings: Sequence[Finding]) -> str:
    """How many of each paper's statements hold, and how many of the printed numbers match."""
    held: dict[str, list[bool]] = {}
    for finding in findings:
        if finding.checks and finding.claim.printed is None:
            held.setdefault(finding.claim.paper, []).append(finding.agrees)
    counts = [f"{sum(rows)} of {len(rows)} from {paper}" for paper, rows in held.items()]
    text = f"Statements that hold, counting each variant: {', and '.join(counts) or 'none tested'}."
    numbers = Counter(finding.verdict for finding in findings if finding.claim.printed is not None)
    if tested := numbers["matches"] + numbers["differs"]:
        text += f" Printed numbers that match: {numbers['matches']} of the {tested} tested at the paper's protocol."
    return text


def tally(findings: Sequence[Finding]) -> Table:
    """How many rows have each verdict, by the profile that they were judged at."""
    rows = pd.DataFrame({"Verdict": f.verdict} | {p: f.profile == p for p in FULLEST_FIRST} for f in findings)
    counts = rows.assign(**{"in all": 1}).groupby("Verdict", as_index=False).sum()
    return Table(counts, f"The {len(findings)} rows of the scorecard, by the profile that they were judged at.")
