"""Every claim of both papers, with the rule that decides it. A rule is never changed to change its verdict."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

from hsb_book import paper, studies
from hsb_book.claims.evidence import Evidence, Missing
from hsb_core.data.catalog import COUPLINGS
from hsb_core.metrics.scores import Score
from hsb_core.runs import analyses
from hsb_core.slabs.data import DATASETS

OPERATORS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt, "<": operator.lt}
RESNET, LITERAL = "resnet18", "resnet18-imagenet-stem"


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


def _gap(first: Check, second: Check, rule: str, bound: float) -> list[Check]:
    return [first, second, Check("difference", [fmean(first.values) - fmean(second.values)], rule, bound)]


def _scores(evidence: Evidence, coupling: str, model: str, variant: str = "") -> Sequence[Score]:
    results = evidence.images(coupling, model)
    if not variant:
        return results
    records = [(r.spec, r.store.find(analyses.analysis_name(r, "dfr"))) for r in results]
    if not (after := [analyses.dfr_of(spec, record) for spec, record in records if record]):
        raise Missing
    return [getattr(dfr, variant) for dfr in after]


def _on(coupling: str, model: str, *rules: tuple[Any, ...], variant: str = "") -> Measure:
    """Checks on one coupling. A rule is (label, function of a score) and optionally (operator, bound)."""
    return lambda e: [
        Check(label, [f(s) for s in _scores(e, coupling, model, variant)], *to) for label, f, *to in rules
    ]


def _gate(k: int, bound: float, prefix: str = "") -> tuple[Any, ...]:
    return f"{prefix}gate {k}", lambda s: s.gates[k - 1], "≥", bound


def _flow(cue: object, true: object, predicted: object) -> tuple[Any, ...]:
    return f"{true} → {predicted}", lambda s: s.share([cue, true], predicted), ">", 50


def _versus(first: Measure, second: Measure, rule: str, bound: float) -> Measure:
    return lambda e: _gap(first(e)[0], second(e)[0], rule, bound)


def _all(*measures: Measure) -> Measure:
    return lambda e: [check for measure in measures for check in measure(e)]


def _dogs_as_cats(score: Score) -> float:
    staying = score.share([1, "dog"], "automobile", "cat")
    return 100 * score.share([1, "dog"], "cat") / staying if staying else float("nan")


def _semantic_gap(model: str, e: Evidence) -> list[Check]:
    (spurious,), (baseline,) = (_accuracy(who, "semantic accuracy", model)(e) for who in ("Spurious", "Baseline"))
    return [spurious, baseline, Check("distance", [abs(fmean(spurious.values) - fmean(baseline.values))], "≤", 5)]


def _corruptions_pull(e: Evidence) -> list[Check]:
    tree, scores = COUPLINGS["corrupted-cifar"].tree, _scores(e, "corrupted-cifar", RESNET)
    pulls = [
        Check(name, [s.share([name, None], *own) for s in scores]) for name, own in tree.items() if name != "clean"
    ]
    return [*pulls, Check("number over 50", [sum(fmean(pull.values) > 50 for pull in pulls)], "≥", 3)]


def _accuracy(who: str, kind: str, model: str, variant: str = "") -> Measure:
    measure = (lambda s: s.pcs) if kind == "accuracy" else (lambda s: s.semantic(paper.CATEGORIES))
    coupling = "cifar-baseline" if who == "Baseline" else "mnist-cifar"
    return _on(coupling, model, (analyses.VARIANTS.get(variant, who), measure), variant=variant)


def _du_numbers(model: str) -> Iterator[Claim]:
    claim = partial(Claim, "Du")
    for (coupling, printed), figure in zip(paper.SCORES.items(), ("fig5", "fig6", "fig7", "fig8"), strict=True):
        for metric, value in printed.items() if model == RESNET or coupling == "mnist-cifar" else ():
            measure = _on(coupling, model, ("", operator.attrgetter(metric)))
            yield claim(f"{metric.upper()} of {coupling}", model, (figure,), measure, value)
    for who, printed in paper.ACCURACIES.items():
        for variant, title in analyses.VARIANTS.items() if who == "DFR" else [("", who)]:
            for kind, value in printed.items():
                yield claim(f"{title}, {kind}", model, ("fig4",), _accuracy(who, kind, model, variant), value)
    in_group = _on("mnist-cifar", model, ("", lambda s: s.share([1, None], "automobile", "cat")))
    yield claim("Digit 1 predicted automobile or cat", model, ("fig3",), in_group, 99.73)
    dogs = _on("mnist-cifar", model, ("", _dogs_as_cats))
    yield claim("Of the dogs among those, predicted cat", model, ("fig3",), dogs, 99.00)


def _hierarchy(coupling: str, model: str, figure: str) -> Iterator[Claim]:
    variant = f"{coupling}, {model}"
    yield Claim("Du", "The simple cue picks the group", variant, (figure,), _on(coupling, model, _gate(1, 95)))
    within = _on(coupling, model, _gate(2, 80), ("AHCA", lambda s: s.ahca, "≥", 60))
    yield Claim("Du", "The complex cue still decides within it", variant, (figure,), within)


def _du_on_mnist_cifar(model: str) -> Iterator[Claim]:
    claim = partial(Claim, "Du")
    yield from _hierarchy("mnist-cifar", model, "fig5")
    flows = [(1, "truck", "automobile"), (1, "dog", "cat"), (2, "automobile", "truck"), (2, "cat", "dog")]
    yield claim("Errors are semantic", model, ("fig5",), _on("mnist-cifar", model, *(_flow(*f) for f in flows)))
    spurious, baseline = (_accuracy(who, "accuracy", model) for who in ("Spurious", "Baseline"))
    after = {title: _accuracy("DFR", "accuracy", model, variant) for variant, title in analyses.VARIANTS.items()}
    for title, measure in after.items():
        yield claim("DFR helps", f"{title}, {model}", ("fig4", "fig10"), _versus(measure, spurious, "≥", 5))
    short = _all(*(_versus(baseline, measure, "≥", 5) for measure in after.values()))
    yield claim("DFR is not enough", model, ("fig4",), short)
    yield claim("The spurious network keeps the broad category", model, ("fig4",), partial(_semantic_gap, model))


def _du_on_the_rest() -> Iterator[Claim]:
    def claim(text: str, figures: str, measure: Measure, variant: str = RESNET) -> Claim:
        return Claim("Du", text, variant, tuple(figures.split()), measure)

    def alone(coupling: str, model: str) -> Measure:
        return _on(coupling, model, (f"{coupling} PCS", lambda s: s.pcs, "≥", 95))

    def to_two(digit: int) -> tuple[Any, ...]:
        cell = ["upper-left", digit]
        return f"{digit} → 2 less {digit} → 1", lambda s: s.share(cell, 2) - s.share(cell, 1), ">", 0

    yield from _hierarchy("patch-mnist", RESNET, "fig7")
    for coupling, figure in (("cifar-mnist", "fig6"), ("mnist-patch", "fig8")):
        yield claim(
            "A fully predictive simple cue is used alone", figure, alone(coupling, RESNET), f"{coupling}, {RESNET}"
        )
    yield claim("The patch is followed without exception", "fig7", _on("patch-mnist", RESNET, _gate(1, 99.9)))
    yield claim("Under the upper-left patch, 7 and 9 go to 2", "fig7", _on("patch-mnist", RESNET, to_two(7), to_two(9)))
    three = _on("patch-mnist-cifar", RESNET, _gate(1, 95), _gate(2, 95), _gate(3, 75))
    yield claim("Three levels: patch, digit, CIFAR", "fig9", three)
    yield claim("The background picks the group", "fig12 fig13", _on("half-inverted-mnist", RESNET, _gate(1, 95)))
    swaps = [("original", 4, 9), ("inverted", 9, 4), ("original", 3, 5), ("inverted", 5, 3)]
    yield claim(
        "Look-alike digits are exchanged", "fig13", _on("half-inverted-mnist", RESNET, *(_flow(*s) for s in swaps))
    )
    yield claim("Most corruptions pull predictions to their classes", "fig14", _corruptions_pull)
    gates = (_on(c, "mlp", _gate(1, 95, f"{c} ")) for c in ("mnist-cifar", "patch-mnist", "half-inverted-mnist"))
    same = _all(*gates, alone("cifar-mnist", "mlp"), alone("mnist-patch", "mlp"))
    yield claim("The MLP shows the same hierarchy", "fig15", same, "mlp")
    mlp, resnet = (_on("corrupted-cifar", m, (f"{m} gate 1", lambda s: s.gates[0])) for m in ("mlp", RESNET))
    yield claim("Less so on corruptions", "fig21", _versus(mlp, resnet, "<", 0), "mlp")


def _s(e: Evidence, dataset: str, label: str, *rule: Any, **settings: Any) -> Check:
    return Check(label, [result.s_randomized for result in e.slabs(dataset, settings)], *rule)


def _grid(e: Evidence, study: studies.Study, dataset: str) -> list[dict[str, Any]]:
    return [dict(point.settings) for point in study(e.profile) if point.subject == dataset]


def _appears(dataset: str, network: dict[str, Any], e: Evidence) -> list[Check]:
    others = [result.sc_randomized for result in e.slabs(dataset, network)]
    return [_s(e, dataset, "S", "≤", 60, **network), Check("Sᶜ", others, "≥", 90)]


def _ends(study: studies.Study, dataset: str, name: str, order: int, rule: str, e: Evidence) -> list[Check]:
    """S at one end of a study's grid against S at the other: smallest first, or largest first if `order` is −1."""
    values = sorted(settings[name] for settings in _grid(e, study, dataset))[::order]
    first, second = (_s(e, dataset, f"S at {name} = {v:,}", **{name: v}) for v in (values[0], values[-1]))
    return _gap(first, second, rule, 5)


def _balancing(dataset: str, activation: str, e: Evidence) -> list[Check]:
    balanced = _s(e, dataset, "S balanced", activation=activation, p_plus=studies.BALANCED[dataset])
    return _gap(balanced, _s(e, dataset, "S at the default", activation=activation), "≥", 5)


def _noisier(n: int, e: Evidence) -> list[Check]:
    high, low = (_s(e, "ms57", f"S at ζ = {noise}", n=n, noise=noise) for noise in (0.4, 0.1))
    return _gap(high, low, "≥", 5)


def _dropped(e: Evidence) -> list[Check]:
    return [Check("lowest S at ζ = 0.4", [min(_s(e, "ms57", "", n=100_000, noise=0.4).values)], "≥", 95)]


def _abrupt(e: Evidence) -> list[Check]:
    values = [s for settings in _grid(e, studies.noise, "ms57") for s in _s(e, "ms57", "", **settings).values]
    return [
        Check("percent of runs with S below 60 or above 90", [100 * fmean(not 60 <= s <= 90 for s in values)], "≥", 80)
    ]


def _initial_weights(e: Evidence) -> list[Check]:
    seed = min((result.spec.seed for result in e.results), default=0)
    varied = [settings for settings in _grid(e, studies.initialization, "ms57") if "init_seed" in settings]
    from_seed = [settings | {"init_seed": seed + settings["init_seed"]} for settings in varied]
    values = [result.s_randomized for settings in from_seed for result in e.slabs("ms57", settings, seed)]
    return [Check("range of S", [max(values) - min(values)], "≥", 20)]


def _gong_and_fu() -> Iterator[Claim]:
    def claim(text: str, variant: str, figure: str, measure: Callable[..., list[Check]], *given: Any) -> Claim:
        return Claim("Gong and Fu", text, variant, (f"slabs_{figure}",), partial(measure, *given))

    for dataset in DATASETS:
        for reading, network in (("as coded", {}), ("as printed", studies.AS_PRINTED)):
            yield claim("The bias appears at the defaults", f"{dataset}, {reading}", "fig1", _appears, dataset, network)
    for name in studies.BALANCED:
        yield claim(
            "More predictive dimensions make it worse", name, "fig2", _ends, studies.dimensions, name, "d", 1, "≥"
        )
    for name in studies.BALANCED:
        yield claim("More data does not help", name, "fig3", _ends, studies.sizes, name, "n", -1, "<")
    for name in studies.BALANCED:
        for activation in ("relu", "tanh", "sigmoid"):
            yield claim("Balanced modes help", f"{name}, {activation}", "fig4", _balancing, name, activation)
    for n in (40_000, 100_000):
        yield claim("A noisier simple feature is used less", f"{n:,} rows", "fig5", _noisier, n)
    yield claim("With enough noise it is dropped entirely", "100,000 rows", "fig5", _dropped)
    yield claim("The change is abrupt", "ms57", "fig5", _abrupt)
    yield claim("It depends on the initial weights", "ms57", "initialization", _initial_weights)


CLAIMS = (
    *_du_numbers(RESNET),
    *_du_on_mnist_cifar(RESNET),
    *_du_on_the_rest(),
    *(replace(c, figures=("stems", *c.figures)) for c in (*_du_numbers(LITERAL), *_du_on_mnist_cifar(LITERAL))),
    *_gong_and_fu(),
)
