"""Named sets of runs: the sweeps behind the figures and chapters, at each profile."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import Any

from hsb_core.data.builtin import CIFAR_CLASSES
from hsb_core.data.catalog import DU, DU_COUPLED, CouplingLike
from hsb_core.data.coupling import Coupling
from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.runs.store import PUBLISHED, open_store
from hsb_core.slabs.data import DATASETS
from hsb_core.sweeps.plan import Point

Study = Callable[[str], Iterator[Point]]  # of a profile

AS_PRINTED = {"depth": 1, "lr": 0.3, "momentum": 0.0}  # the slab network of the paper's text, not of its code
BALANCED = {"lms5": 2 / 3, "lms7": 1 / 2}  # the P⁺ that makes all positive slabs equally likely
DEFAULT_SIDE = {"lms5": 1 / 4, "lms7": 1 / 8}
SIZES_CAP = 80_000  # the authors stop their sweep over training sizes earlier than the others
LEAKS = (0.0, 0.001, 0.01, 0.05, 0.2, 0.5)
CUE_PAIRS = (("patch-mnist", "mnist-patch"), ("patch-cifar", "cifar-patch"), ("mnist-cifar", "cifar-mnist"))
VALIDATED: dict[str, Any] = {"validation": 0.1, "select": "worst-group"}
KNOBS = {  # each method's default, and one other value
    "erm": ("weight_decay", (5e-4, 5e-3)),
    "reweight": ("strength", (1.0, 0.5)),
    "groupdro": ("strength", (0.01, 0.1)),
    "jtt": ("strength", (20.0, 5.0)),
    "spectral": ("strength", (0.1, 0.01)),
    "mixup": ("strength", (0.2, 1.0)),
}
CONTROL_CENTRES = (0.480879, 0.785271)  # equal class variances at the default P⁺, and at the balanced one


def _seeds(profile: str, paper: int, quick: int = 1) -> int:
    return {"quick": quick, "standard": 1, "paper": paper}[profile]


def _along(dataset: str, setting: str, values: Sequence[Any], seeds: int, **fixed: Any) -> Iterator[Point]:
    return (Point(dataset, fixed | {setting: value}, seeds) for value in values)


def _published(points: Iterable[Point], profile: str) -> list[ImageResult]:
    specs = (ImageSpec.make(point.subject, profile=profile, overrides=point.settings) for point in points)
    store = open_store(PUBLISHED)
    return [result for spec in specs if (result := spec.find(store))]


def du(profile: str) -> Iterator[Point]:
    first = ["mnist-cifar", "cifar-baseline"]
    yield from (Point(name) for name in dict.fromkeys([*first, *DU]))
    yield from (Point(name, model="mlp") for name in DU_COUPLED)


def remedies(profile: str) -> Iterator[Point]:
    yield Point("mnist-cifar", analyses=("dfr",))
    yield Point("cifar-baseline")


def leak(profile: str) -> Iterator[Point]:
    # A leak of 0.1% needs 1,000 examples a class to be one example. Half the epochs keep the cost near quick's.
    size = {"train_per_class": 1000, "epochs": 9} if profile == "quick" else {}
    return (Point("mnist-cifar", size | {"leak": share}, analyses=("dfr",)) for share in LEAKS)


def cues(profile: str) -> Iterator[Point]:
    return (Point(name) for pair in (*CUE_PAIRS, ["one-to-one"]) for name in pair)


def pairings(profile: str) -> Iterator[Point]:
    """Digits 1 and 2 with two CIFAR-10 classes each. Exchanging the digits gives no new map: 1 has the first class."""
    for first, second in combinations(combinations(CIFAR_CLASSES, 2), 2):
        if not {*first} & {*second}:
            name = f"1: {', '.join(first)}; 2: {', '.join(second)}"
            yield Point(Coupling(["mnist", "cifar10"], {1: first, 2: second}, name=name))


def published_pairings() -> list[ImageResult]:
    """The published `quick` run of each pairing, with seed 0. It trains nothing."""
    return _published(pairings("quick"), "quick")


def picks(results: Sequence[ImageResult]) -> dict[str, ImageResult]:
    ranked = sorted(results, key=lambda result: result.ahca)
    return {"best": ranked[-1], "middle": ranked[len(ranked) // 2], "worst": ranked[0]}


def pairings_picks(profile: str) -> Iterator[Point]:
    chosen: list[CouplingLike] = [result.spec.coupling for result in picks(published_pairings()).values()]
    return (Point(tree, seeds=1 if profile == "quick" else 3) for tree in [*chosen, "mnist-cifar"])


def ten_classes(profile: str) -> Iterator[Point]:
    yield Point(Coupling(["cifar10"], CIFAR_CLASSES, name="ten-classes"), analyses=("additivity",))


def methods_tuning(profile: str) -> Iterator[Point]:
    for method, (knob, values) in KNOBS.items():
        yield from _along("mnist-cifar", knob, values, 1, method=method, leak=0.05, **VALIDATED)


def tuned(trials: Sequence[ImageResult]) -> Iterator[Point]:
    """Each method at its better value on the validation set, or its default in a tie or untried; and the baseline."""
    for method, (knob, values) in KNOBS.items():
        tried = [trial for trial in trials if trial.spec.recipe.method == method]
        best = max(tried, key=lambda trial: trial.metrics()["validation_worst_group"], default=None)
        settings = {"method": method, knob: best.spec.setting(knob) if best else values[0], "leak": 0.05, **VALIDATED}
        yield Point("mnist-cifar", settings, 3, analyses=("dfr",) * (method == "erm"))
    yield Point("cifar-baseline", VALIDATED, 3)


def methods(profile: str) -> Iterator[Point]:
    return tuned(_published(methods_tuning(profile), profile))


def pretrained(profile: str) -> Iterator[Point]:
    for name in ("facebook/dinov2-small", "timm/resnet18.a1_in1k"):
        yield Point("mnist-cifar", {"freeze": True}, 3, f"hf:{name}")
    yield from (Point("mnist-cifar", {}, 3, model) for model in ("resnet18", "mlp"))


def additivity(profile: str) -> Iterator[Point]:
    """The ResNet and the MLP; then the parts of the controls, which see only the digit or only the photograph."""
    digits = Coupling(["mnist"], [1, 2], name="digits")
    subjects: list[tuple[CouplingLike, str]] = [("mnist-cifar", "resnet18"), ("mnist-cifar", "mlp")]
    subjects += [(digits, "resnet18"), ("cifar-baseline", "resnet18")]
    return (Point(subject, {}, 3, model, ("additivity",)) for subject, model in subjects)


def defaults(profile: str) -> Iterator[Point]:
    return (Point(dataset, network, _seeds(profile, 3)) for dataset in DATASETS for network in ({}, AS_PRINTED))


def dimensions(profile: str) -> Iterator[Point]:
    quick, seeds = profile == "quick", _seeds(profile, 3)
    yield from _along("lms5", "d", (10, 20, 50, 150) if quick else (10, 20, 40, 50, 60, 80, 100, 120, 150), seeds)
    yield from _along("lms7", "d", (2, 10, 25, 50) if quick else (2, 5, 10, 15, 20, 25, 30, 35, 40, 50), seeds)


def sizes(profile: str) -> Iterator[Point]:
    cap = {"max_steps": SIZES_CAP} if profile == "paper" else {}
    for dataset, thousands in (("lms5", (5, 10, 20, 50, 200)), ("lms7", (20, 50, 100, 200, 500))):
        values = [1000 * k for k in thousands if profile != "quick" or k in (thousands[0], 50, 200)]
        yield from _along(dataset, "n", values, _seeds(profile, 3), **cap)


def sides(profile: str, activations: Sequence[str] = ("relu", "tanh", "sigmoid")) -> Iterator[Point]:
    grid = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 2 / 3, 0.8, 0.9)
    for dataset in BALANCED:
        values = (DEFAULT_SIDE[dataset], BALANCED[dataset], 0.9) if profile == "quick" else grid
        for activation in activations:
            for value in values:
                sparse = activation == "sigmoid" and value not in (DEFAULT_SIDE[dataset], BALANCED[dataset])
                yield Point(dataset, {"activation": activation, "p_plus": value}, _seeds(profile, 1 if sparse else 3))


def noise(profile: str) -> Iterator[Point]:
    values = (0.1, 0.25, 0.4) if profile == "quick" else (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
    for n in (40_000, 100_000):
        yield from _along("ms57", "noise", values, _seeds(profile, 8, quick=2), n=n)


def initialization(profile: str) -> Iterator[Point]:
    for varied in ("init_seed", "order_seed"):
        yield from _along("ms57", varied, range(5 if profile == "quick" else 10), 1, noise=0.3, n=100_000)


def control(profile: str) -> Iterator[Point]:
    for c in CONTROL_CENTRES:
        slabs = {"centres": (-0.961757, -c, 0.0, c, 0.961757), "slab_length": 0.076486}
        yield from _along("lms5", "p_plus", (1 / 4, 2 / 3), _seeds(profile, 3, quick=3), **slabs)


SLAB_STUDIES: dict[str, Study] = {
    "slabs-defaults": defaults,
    "slabs-dimensions": dimensions,
    "slabs-sizes": sizes,
    "slabs-sides": sides,
    "slabs-noise": noise,
    "slabs-initialization": initialization,
    "slabs-control": control,
}
STUDIES: dict[str, Study] = {
    "all": du,
    "remedies": remedies,
    "leak": leak,
    "cues": cues,
    "pairings": pairings,
    "pairings-picks": pairings_picks,
    "ten-classes": ten_classes,
    "methods-tuning": methods_tuning,
    "methods": methods,
    "pretrained": pretrained,
    "additivity": additivity,
    "slabs": lambda profile: (point for study in SLAB_STUDIES.values() for point in study(profile)),
    "slabs-sides-relu": lambda profile: sides(profile, ["relu"]),
    **SLAB_STUDIES,
}
