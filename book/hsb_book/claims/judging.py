"""Computes each claim's verdict from results."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from hsb_book.claims.checks import Check, Claim
from hsb_book.claims.evidence import FULLEST_FIRST, Evidence, Missing, models_of, seeds_of
from hsb_book.claims.remarks import Remark, remarks
from hsb_book.claims.rules import CLAIMS
from hsb_book.paper import is_full_protocol
from hsb_core.lookup import load
from hsb_core.runs.store import PUBLISHED

TOLERANCE, CEILING, NEAR = 3, 90, 0.5  # points, for a printed number
UNTESTED, CAPPED = "not tested at the paper's protocol", "not tested at the authors' step cap"
NO_RESULT = "no result"


@dataclass(frozen=True)
class Finding:
    claim: Claim
    verdict: str
    checks: Sequence[Check] = ()
    runs: Sequence[Any] = ()  # those that the checks read
    by_seed: Sequence[bool] = ()  # whether each seed passes on its own
    remark: Remark | None = None

    @property
    def model(self) -> str:
        return models_of(self.runs)

    @property
    def profile(self) -> str:
        return self.runs[0].spec.profile if self.runs else ""

    @property
    def seeds(self) -> str:
        return seeds_of(self.runs) if self.runs else ""

    @property
    def capped(self) -> int:
        """How many of its runs were stopped, unconverged, earlier than the authors would have stopped them."""
        return sum(not run.converged and run.steps < self.claim.cap for run in self.runs) if self.claim.cap else 0

    @property
    def passes(self) -> bool:
        """Whether the mean is what the paper says, at whatever profile or cap. True without a measurement."""
        if self.claim.printed is None:
            return all(check.passes for check in self.checks)
        return all(matches(fmean(check.values), self.claim.printed) for check in self.checks)

    @property
    def agrees(self) -> bool:
        """Whether the mean passes, and every seed too."""
        return self.passes and all(self.by_seed)


def matches(ours: float, printed: float) -> bool:
    """Near the ceiling a few points are many times the errors, so there the error rates must be alike too."""
    distance = round(abs(ours - printed), 9)
    fewer, more = sorted(round(100 - accuracy, 9) for accuracy in (ours, printed))
    return distance <= TOLERANCE and (printed <= CEILING or distance <= NEAR or more <= 2 * fewer)


def _by_seed(claim: Claim, runs: Sequence[Any], evidence: Evidence) -> Iterator[bool]:
    for seed in sorted({run.spec.seed for run in runs}):
        alone = Evidence((run for run in runs if run.spec.seed == seed), evidence.profile, evidence.overrides)
        with suppress(Missing):  # a seed that has only some of the runs
            yield all(check.passes for check in claim.measure(alone))


def _verdict(finding: Finding, evidence: Evidence) -> str:
    if finding.claim.printed is not None:
        if not is_full_protocol(evidence.profile, evidence.overrides):
            return UNTESTED
        return "matches" if finding.passes else "differs"
    if finding.capped:
        return CAPPED
    if any(passes != finding.passes for passes in finding.by_seed):
        return "mixed"
    return "holds" if finding.passes else "does not hold"


def judge(claim: Claim, *tiers: Evidence) -> Finding:
    """The verdict from the first of `tiers` that has the runs it needs."""
    for evidence in tiers:
        evidence.used.clear()
        try:
            checks = list(claim.measure(evidence))
        except Missing:
            continue
        runs = list(dict.fromkeys(evidence.used))
        by_seed = list(_by_seed(claim, runs, evidence)) if claim.printed is None and claim.on_means else []
        finding = Finding(claim, "", checks, runs, by_seed)
        verdict, published = _verdict(finding, evidence), all(run.origin == "published" for run in runs)
        remark = remarks().get((claim.text, claim.variant, finding.profile, finding.seeds, verdict))
        return replace(finding, verdict=verdict, remark=remark if published else None)
    return Finding(claim, NO_RESULT)


def scorecard(folder: Path = PUBLISHED) -> list[Finding]:
    """Every claim, judged at the fullest profile for which `folder` has its runs."""
    results = [load(path) for path in sorted(folder.glob("*.npz")) if "." not in path.stem]
    tiers = [Evidence((r for r in results if r.spec.profile == profile), profile) for profile in FULLEST_FIRST]
    return [judge(claim, *tiers) for claim in CLAIMS]
