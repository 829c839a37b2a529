"""One image run: from a spec to a stored result."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hsb_core.data.builder import MONITOR_ROWS, Builder
from hsb_core.data.levels import digest
from hsb_core.environment import bar, say
from hsb_core.experiments import store as files
from hsb_core.experiments.catalog import CouplingLike, get_coupling
from hsb_core.experiments.checkpoints import Checkpoints
from hsb_core.experiments.result import Result
from hsb_core.experiments.specs import Model, Spec, check_device
from hsb_core.experiments.store import Content, Store
from hsb_core.metrics.scores import Score
from hsb_core.spec import stream

Progress = Callable[[int, int], None]  # (steps done, steps in all); it may raise to stop the run
ESTIMATE_AFTER = 6  # steps


def _report_own_images(spec: Spec, usage: list[dict[str, Any]]) -> None:
    """Say where a user's images are left out or repeated."""
    own = {name for name, level in zip(spec.coupling.level_names, spec.coupling.levels, strict=True) if level.own}
    for split in ("train", "test"):
        rows = [row for row in usage if row["split"] == split and row["level"] in own]
        if uneven := [row for row in rows if not row["available"] == row["distinct"] == row["examples"]]:
            shown = [f"{r['class']}: {r['distinct']} of {r['available']} in {r['examples']}" for r in uneven[:4]]
            say(f"Images used in {split} examples ({'; '.join(shown)}); result.usage lists every class.")


def _train(spec: Spec, store: Store, device: str, progress: Progress | None) -> Content:
    builder = Builder(spec.coupling, spec.recipe, spec.seed)
    from hsb_core.training import loop, models
    from hsb_core.training.hardware import Hardware

    hardware = Hardware.choose(device, spec.recipe.precision)
    checkpoints = Checkpoints(store.checkpoint(spec.name), hardware.describe())
    sets = {"test": builder.test(), "train": builder.train()}
    sets |= {"validation": builder.validation()} if spec.recipe.validation else {}
    usage = [{"split": split} | row for split in sorted(sets, reverse=True) for row in sets[split].usage()]
    _report_own_images(spec, usage)
    train, monitor = sets.pop("train"), builder.monitor()
    network = models.build(
        spec.model, train.shape, len(spec.coupling.labels), spec.recipe, stream(spec.seed, "weights")
    )
    with hardware.session(network):
        trainer = loop.Trainer(network, train, monitor, spec.recipe, spec.seed, hardware)
        if state := checkpoints.resume():
            trainer.restore(state)
        first, total = trainer.epoch * trainer.steps_per_epoch, trainer.total_steps
        say(f"{'Resuming' if first else 'Training'} {spec}, on {hardware.device} in {hardware.precision}.")
        times = []
        with bar(total, "Training", "step", first) as steps:
            while trainer.epoch < spec.recipe.epochs:
                for step in trainer.run_epoch():
                    steps.update()
                    if step <= first + ESTIMATE_AFTER:
                        times.append(time.perf_counter())
                    if step == first + ESTIMATE_AFTER and (left := np.diff(times).min() * (total - step)) > 60:
                        say(f"Estimated time: {left / 60:,.0f} min. An interrupted run resumes where it stopped.")
                    if progress:
                        progress(step, total)
                checkpoints.offer(trainer.state)
        predictions = {name: loop.predict(network, examples, hardware) for name, examples in sets.items()}
    by_cell = predictions["test"].reshape(spec.coupling.n_cells, -1)
    arrays = {name: np.array(values) for name, values in trainer.history.items()} | {
        "counts": sets["test"].count(predictions["test"]),
        "monitor_steps": trainer.monitor_steps,
        "monitor_predictions": by_cell[:, :MONITOR_ROWS].ravel().astype(np.int16),
    }
    if "validation" in sets:
        arrays["validation_counts"] = sets["validation"].count(predictions["validation"])
    weights = loop.weights(network)
    weights_id = digest(spec.name, *(array.tobytes() for array in weights.values()))
    files.write(store.weights(weights_id), {}, weights, compress=False)
    meta = {"kind": spec.kind, "spec": spec.to_meta(), "weights": weights_id, "usage": usage}
    return meta | {"provenance": checkpoints.provenance()}, arrays


def run_spec(
    spec: Spec, store: Store, device: str = "auto", retrain: bool = False, progress: Progress | None = None
) -> Result:
    device = check_device(device)
    return Result(spec, store.obtain(spec.name, lambda: _train(spec, store, device, progress), retrain), store)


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
) -> Result:
    """Train a model on a coupling and test it on every combination of classes, or load that run if it is stored.

    `coupling` is a name, a YAML file, a mapping or a `Coupling`. `model` is `resnet18`, `resnet18-imagenet-stem`,
    `mlp`, or a factory `(in_channels, n_classes) -> nn.Module`. A run with a factory or with own transform
    functions is reused only under a `cache_key`.
    """
    return run_spec(Spec.make(coupling, model, profile, seed, overrides, cache_key), Store(), device, retrain)


def score(coupling: CouplingLike, counts: Any) -> Score:
    """The metrics of a model trained anywhere, from `test.count(predictions)`."""
    return Score(get_coupling(coupling), counts)
