"""Computes each claim's verdict from results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hsb_book.claims.evidence import FULLEST_FIRST, Evidence, Missing
from hsb_book.claims.remarks import Remark, remarks
from hsb_book.claims.rules import CLAIMS, Check, Claim
from hsb_book.paper import is_full_protocol
from hsb_core.lookup import load
from hsb_core.runs.store import PUBLISHED
from hsb_core.views.captions import count_seeds

TOLERANCE = 3  # points, for a printed number
UNTESTED = "not tested at the paper's protocol"


@dataclass(frozen=True)
class Finding:
    claim: Claim
    verdict: str
    checks: Sequence[Check] = ()
    profile: str = ""
    seeds: str = ""
    remark: Remark | None = None

    @property
    def agrees(self) -> bool:
        """Whether the measurement is what the paper says, at whatever profile. True without a measurement."""
        return _agrees(self.claim, self.checks)


def _agrees(claim: Claim, checks: Sequence[Check]) -> bool:
    if claim.printed is None:
        return all(check.passes for check in checks)
    return all(abs(fmean(check.values) - claim.printed) <= TOLERANCE for check in checks)


def judge(claim: Claim, *tiers: Evidence) -> Finding:
    """The verdict from the first of `tiers` that has the runs it needs."""
    for evidence in tiers:
        evidence.used.clear()
        try:
            checks = list(claim.measure(evidence))
        except Missing:
            continue
        if claim.printed is None:
            verdict = "holds" if _agrees(claim, checks) else "does not hold"
        elif not is_full_protocol(evidence.profile, evidence.overrides):
            verdict = UNTESTED
        else:
            verdict = "matches" if _agrees(claim, checks) else "differs"
        seeds = count_seeds(result.spec.family for result in set(evidence.used))
        published = all(result.origin == "published" for result in evidence.used)
        remark = remarks().get((claim.text, claim.variant, evidence.profile, seeds)) if published else None
        return Finding(claim, verdict, checks, evidence.profile, seeds, remark)
    return Finding(claim, "no result")


def scorecard(folder: Path = PUBLISHED) -> list[Finding]:
    """Every claim, judged at the fullest profile for which `folder` has its runs."""
    results = [load(path) for path in sorted(folder.glob("*.npz")) if "." not in path.stem]
    tiers = [Evidence([r for r in results if r.spec.profile == profile], profile) for profile in FULLEST_FIRST]
    return [judge(claim, *tiers) for claim in CLAIMS]
