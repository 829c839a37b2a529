"""What a claim is made of: checks, each a mean over runs against a bound."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from hsb_book.claims.evidence import Evidence

OPERATORS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt, "<": operator.lt}


@dataclass(frozen=True)
class Check:
    """Values, one a run, and the bound that their mean must meet. Without a rule they are only shown."""

    label: str
    values: Sequence[float]
    rule: str = ""
    bound: float = 0.0

    @property
    def passes(self) -> bool:
        return not self.rule or OPERATORS[self.rule](round(fmean(self.values), 9), self.bound)


Measure = Callable[[Evidence], list[Check]]


@dataclass(frozen=True)
class Claim:
    """A statement, which holds if all its checks pass, or a `printed` number, which has one check."""

    paper: str
    text: str
    variant: str
    figures: tuple[str, ...]  # the notebooks that show it
    measure: Measure
    printed: float | None = None
    cap: int = 0  # the step at which the authors stop a run that has not converged
    on_means: bool = True  # or on a set of runs as a whole, which cannot be tested seed by seed

    @property
    def anchor(self) -> str:
        """The id of its row on a page."""
        return "-".join(re.findall(r"[a-z0-9]+", f"claim {self.text} {self.variant}".lower()))


def gap(first: Check, second: Check, rule: str, bound: float) -> list[Check]:
    return [first, second, Check("difference", [fmean(first.values) - fmean(second.values)], rule, bound)]
