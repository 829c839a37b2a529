"""Du's numbers and statements, each with the rule that decides it."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from hsb_book import paper
from hsb_book.claims.checks import Check, Claim, Measure, gap
from hsb_book.claims.evidence import Evidence, Missing
from hsb_core.data.catalog import COUPLINGS
from hsb_core.metrics.scores import Score
from hsb_core.runs import analyses

RESNET, LITERAL = paper.RESNETS
FINE_CUE_SIMPLER = {"cifar-mnist": "fig6", "mnist-patch": "fig8"}
MLP_FIGURES = {
    "mnist-cifar": "fig15",
    "cifar-mnist": "fig16",
    "patch-mnist": "fig17",
    "mnist-patch": "fig18",
    "half-inverted-mnist": "fig20",
}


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


def _gate(k: int, bound: float) -> tuple[Any, ...]:
    return f"gate {k}", lambda s: s.gates[k - 1], "≥", bound


def _flow(cue: object, true: object, predicted: object) -> tuple[Any, ...]:
    return f"{true} → {predicted}", lambda s: s.share([cue, true], predicted), ">", 50


def _versus(first: Measure, second: Measure, rule: str, bound: float) -> Measure:
    return lambda e: gap(first(e)[0], second(e)[0], rule, bound)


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


def _numbers(model: str) -> Iterator[Claim]:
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


def _on_mnist_cifar(model: str) -> Iterator[Claim]:
    claim = partial(Claim, "Du")
    yield from _hierarchy("mnist-cifar", model, "fig5")
    flows = [(1, "truck", "automobile"), (1, "dog", "cat"), (2, "automobile", "truck"), (2, "cat", "dog")]
    yield claim("Errors are semantic", model, ("fig5",), _on("mnist-cifar", model, *(_flow(*f) for f in flows)))
    spurious, baseline = (_accuracy(who, "accuracy", model) for who in ("Spurious", "Baseline"))
    after = {title: _accuracy("DFR", "accuracy", model, variant) for variant, title in analyses.VARIANTS.items()}
    for title, measure in after.items():
        yield claim("DFR helps", f"{title}, {model}", ("fig4", "fig10"), _versus(measure, spurious, "≥", 5))
    short = _all(*(_versus(baseline, measure, "≥", 5) for measure in after.values()))
    yield claim("DFR is not enough", model, ("fig4", "fig10"), short)
    yield claim("The spurious network keeps the broad category", model, ("fig4",), partial(_semantic_gap, model))


def _on_the_rest() -> Iterator[Claim]:
    def claim(text: str, figures: str, measure: Measure, variant: str = RESNET) -> Claim:
        return Claim("Du", text, variant, tuple(figures.split()), measure)

    def alone(coupling: str, model: str) -> Measure:
        return _on(coupling, model, (f"{coupling} PCS", lambda s: s.pcs, "≥", 95))

    def to_two(digit: int) -> tuple[Any, ...]:
        cell = ["upper-left", digit]
        return f"{digit} → 2 less {digit} → 1", lambda s: s.share(cell, 2) - s.share(cell, 1), ">", 0

    yield from _hierarchy("patch-mnist", RESNET, "fig7")
    for coupling, figure in FINE_CUE_SIMPLER.items():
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
    for coupling, figure in MLP_FIGURES.items():
        same = alone(coupling, "mlp") if coupling in FINE_CUE_SIMPLER else _on(coupling, "mlp", _gate(1, 95))
        yield claim("The MLP shows the same hierarchy", figure, same, f"{coupling}, mlp")
    mlp, resnet = (_on("corrupted-cifar", m, (f"{m} gate 1", lambda s: s.gates[0])) for m in ("mlp", RESNET))
    yield claim("Less so on corruptions", "fig21", _versus(mlp, resnet, "<", 0), "mlp")


def claims() -> Iterator[Claim]:
    yield from _numbers(RESNET)
    yield from _on_mnist_cifar(RESNET)
    yield from _on_the_rest()
    for claim in (*_numbers(LITERAL), *_on_mnist_cifar(LITERAL)):
        yield replace(claim, figures=("stems", *claim.figures))
