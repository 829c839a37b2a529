"""Gets the result of a run of any kind: from the store, or by training it there."""

from collections.abc import Sequence
from contextlib import ExitStack

from hsb_core.errors import HSBError
from hsb_core.runs.spec import Progress, Result, Spec
from hsb_core.runs.store import Store
from hsb_core.settings import check_device, coerce


def obtain_together[ItsResult: Result](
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


def obtain[ItsResult: Result](
    spec: Spec[ItsResult], store: Store, device: str = "auto", retrain: bool = False, progress: Progress | None = None
) -> ItsResult:
    device, retrain = check_device(device), coerce(retrain, bool, "retrain")
    if not retrain and (result := spec.find(store)):
        return result
    outcome = obtain_together([spec], store, device, retrain, progress)[spec.name]
    if isinstance(outcome, HSBError):
        raise outcome
    return outcome
