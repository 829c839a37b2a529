"""Computes each claim's verdict from results."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from hsb_core.experiments.claims import CLAIMS, Check, Claim
from hsb_core.experiments.evidence import FULLEST_FIRST, Evidence, Missing
from hsb_core.experiments.load import load
from hsb_core.experiments.remarks import Remark, remarks
from hsb_core.experiments.specs import is_full_protocol
from hsb_core.experiments.store import PUBLISHED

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


def count_seeds(families: Iterable[str]) -> str:
    """Runs per configuration, as "3" or "1 to 3"."""
    counts = Counter(families).values()
    return str(min(counts)) if min(counts) == max(counts) else f"{min(counts)} to {max(counts)}"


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
