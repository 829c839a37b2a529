"""Gets a run's result: from the store, or by training it there."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from hsb_core.data.catalog import CouplingLike, get_coupling
from hsb_core.errors import HSBError
from hsb_core.metrics.scores import Score
from hsb_core.runs.image_training import Model
from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.runs.spec import ItsResult, Progress, Spec
from hsb_core.runs.store import Store, open_store
from hsb_core.settings import PROFILES, WIDTHS, check_device, coerce


def obtain_together(
    specs: Sequence[Spec[ItsResult]], store: Store, device: str, retrain: bool = False, progress: Progress | None = None
) -> dict[str, ItsResult | HSBError]:
    """The results of runs of one stack, by name. Those that are not stored train at once."""
    outcomes: dict[str, ItsResult | HSBError] = {}
    missing = []
    with ExitStack() as locks:
        for spec in sorted(specs, key=lambda spec: spec.name):  # one order everywhere, so no two processes deadlock
            locks.enter_context(store.lock(spec.name))
            if not retrain and (result := spec.find(store)):
                outcomes[spec.name] = result
                continue
            if retrain and spec.holds_own_code:  # the code that wrote a checkpoint may have differed
                store.checkpoint(spec.name).unlink(missing_ok=True)
            spec.check()
            missing.append(spec)
        for spec, made in missing[0].train(missing, store, device, progress) if missing else ():
            if isinstance(made, HSBError):
                outcomes[spec.name] = made
            else:
                content = {"kind": spec.kind, "spec": spec.to_meta()} | made[0], made[1]
                outcomes[spec.name] = spec.result(store.save(spec.name, content), store)
    return outcomes


def obtain(
    spec: Spec[ItsResult], store: Store, device: str = "auto", retrain: bool = False, progress: Progress | None = None
) -> ItsResult:
    device, retrain = check_device(device), coerce(retrain, bool, "retrain")
    if not retrain and (result := spec.find(store)):
        return result
    outcome = obtain_together([spec], store, device, retrain, progress)[spec.name]
    if isinstance(outcome, HSBError):
        raise outcome
    return outcome


def run(
    coupling: CouplingLike,
    model: Model = "resnet18",
    profile: str = "quick",
    seed: int = 0,
    *,
    overrides: Mapping[str, Any] | None = None,
    device: str = "auto",
    retrain: bool = False,
    cache_key: str | None = None,
) -> ImageResult:
    """Train a model on a coupling and test it on every combination of classes, or load that run if it is stored."""
    return obtain(ImageSpec.make(coupling, model, profile, seed, overrides, cache_key), open_store(), device, retrain)


def stored(coupling: CouplingLike, overrides: Mapping[str, Any] | None = None) -> list[ImageResult]:
    """Every stored run of a coupling with a built-in model: by model, then largest profile first, then by seed."""
    store, tree = open_store(), ImageSpec.make(coupling, overrides=overrides).coupling  # own images are read once
    firsts = [ImageSpec.make(tree, model, p, 0, overrides) for model in WIDTHS for p in reversed(PROFILES)]
    found = (first.with_seed(seed).find(store) for first in firsts for seed in store.seeds(first.family))
    return [result for result in found if result]


def score(coupling: CouplingLike, counts: Any) -> Score:
    """The metrics of a model trained anywhere, from `test.count(predictions)`."""
    return Score(get_coupling(coupling), counts)
