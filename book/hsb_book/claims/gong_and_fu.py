"""Gong and Fu's statements, each with the rule that decides it. S is S-randomized accuracy."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from hsb_book import studies
from hsb_book.claims.checks import Check, Claim, gap
from hsb_book.claims.evidence import Evidence
from hsb_core.slabs.data import DATASETS
from hsb_core.slabs.recipe import CAPS

Settings = dict[str, Any]


def _grid(e: Evidence, study: studies.Study, dataset: str, **where: Any) -> list[Settings]:
    """The settings of a study's points on one dataset, of those that have the values `where`."""
    points = (dict(point.settings) for point in study(e.profile) if point.subject == dataset)
    return [settings for settings in points if where.items() <= settings.items()]


def _s(e: Evidence, dataset: str, settings: Settings) -> list[float]:
    return [result.s_randomized for result in e.slabs(dataset, settings)]


def _appears(network: Settings, dataset: str, e: Evidence) -> list[Check]:
    results = e.slabs(dataset, _grid(e, studies.defaults, dataset, **network)[0])
    return [
        Check("S", [result.s_randomized for result in results], "≤", 60),
        Check("Sᶜ", [result.sc_randomized for result in results], "≥", 90),
    ]


def _ends(study: studies.Study, name: str, order: int, rule: str, dataset: str, e: Evidence) -> list[Check]:
    """S at one end of a study's grid against S at the other: smallest first, or largest first if `order` is −1."""
    grid = sorted(_grid(e, study, dataset), key=lambda settings: settings[name])[::order]
    first, second = (Check(f"S at {name} = {end[name]:,}", _s(e, dataset, end)) for end in (grid[0], grid[-1]))
    return gap(first, second, rule, 5)


def _balancing(activation: str, dataset: str, e: Evidence) -> list[Check]:
    balanced, default = (
        _s(e, dataset, _grid(e, studies.sides, dataset, activation=activation, p_plus=side[dataset])[0])
        for side in (studies.BALANCED, studies.DEFAULT_SIDE)
    )
    return gap(Check("S balanced", balanced), Check("S at the default", default), "≥", 5)


def _at_noise(noise: float, n: int, dataset: str, e: Evidence) -> Check:
    return Check(f"S at ζ = {noise}", _s(e, dataset, _grid(e, studies.noise, dataset, n=n, noise=noise)[0]))


def _noisier(n: int, dataset: str, e: Evidence) -> list[Check]:
    return gap(_at_noise(0.4, n, dataset, e), _at_noise(0.1, n, dataset, e), "≥", 5)


def _dropped(dataset: str, e: Evidence) -> list[Check]:
    noisiest = _at_noise(0.4, 100_000, dataset, e)
    return [Check(f"lowest {noisiest.label}", [min(noisiest.values)], "≥", 95)]


def _abrupt(dataset: str, e: Evidence) -> list[Check]:
    values = [s for settings in _grid(e, studies.noise, dataset) for s in _s(e, dataset, settings)]
    share = 100 * fmean(not 60 <= s <= 90 for s in values)
    return [Check("percent of runs with S below 60 or above 90", [share], "≥", 80)]


def _initial_weights(dataset: str, e: Evidence) -> list[Check]:
    seed = min((result.spec.seed for result in e.results), default=0)
    varied = [settings for settings in _grid(e, studies.initialization, dataset) if "init_seed" in settings]
    from_seed = [settings | {"init_seed": seed + settings["init_seed"]} for settings in varied]
    values = [result.s_randomized for settings in from_seed for result in e.slabs(dataset, settings, seed)]
    return [Check("range of S", [max(values) - min(values)], "≥", 20)]


def _claim(text: str, dataset: str, variant: str, figures: str, measure: Callable[..., list[Check]]) -> Claim:
    notebooks = tuple(f"slabs_{figure}" for figure in figures.split())
    return Claim("Gong and Fu", text, variant, notebooks, partial(measure, dataset), cap=CAPS[dataset])


def claims() -> Iterator[Claim]:
    for dataset in DATASETS:
        for reading, network in (("as coded", {}), ("as printed", studies.AS_PRINTED)):
            variant = f"{dataset}, {reading}"
            yield _claim("The bias appears at the defaults", dataset, variant, "fig1", partial(_appears, network))
    for dataset in studies.BALANCED:
        worse = partial(_ends, studies.dimensions, "d", 1, "≥")
        yield _claim("More predictive dimensions make it worse", dataset, dataset, "fig2", worse)
    for dataset in studies.BALANCED:
        no_better = partial(_ends, studies.sizes, "n", -1, "<")
        yield replace(_claim("More data does not help", dataset, dataset, "fig3", no_better), cap=studies.SIZES_CAP)
    for dataset in studies.BALANCED:
        for activation, figures in (("relu", "fig4 fig3"), ("tanh", "fig4"), ("sigmoid", "fig4")):
            variant = f"{dataset}, {activation}"
            yield _claim("Balanced modes help", dataset, variant, figures, partial(_balancing, activation))
    for n in (40_000, 100_000):
        yield _claim("A noisier simple feature is used less", "ms57", f"{n:,} rows", "fig5", partial(_noisier, n))
    for claim in (
        _claim("With enough noise it is dropped entirely", "ms57", "100,000 rows", "fig5", _dropped),
        _claim("The change is abrupt", "ms57", "ms57", "fig5", _abrupt),
        _claim("It depends on the initial weights", "ms57", "ms57", "initialization", _initial_weights),
    ):
        yield replace(claim, on_means=False)
