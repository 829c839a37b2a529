"""Means over seeds, as text."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from hsb_core.views.captions import caption


def grouped(items: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def spread(values: Iterable[float | None], digits: int = 1) -> str:
    """A mean, with the standard deviation over seeds if there are several."""
    series = pd.Series(list(values), dtype=float).dropna()
    if series.empty:
        return ""
    return f"{series.mean():z.{digits}f}" + (f" ± {series.std():.{digits}f}" if len(series) > 1 else "")


def units(several_seeds: bool) -> str:
    return "Percent; ± is the standard deviation over seeds." if several_seeds else "Percent."


def note(results: Sequence[Any]) -> str:
    """A table's caption."""
    several = len({result.spec.name for result in results}) > len({result.spec.family for result in results})
    return f"{caption(results)} {units(several)}"
