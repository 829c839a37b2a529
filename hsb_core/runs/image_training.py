"""Builds an image run's sets, trains its model, and tests it."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from hsb_core.data.builder import MONITOR_ROWS, Builder
from hsb_core.data.hierarchy import Hierarchy
from hsb_core.data.levels import digest
from hsb_core.environment import bar, say
from hsb_core.errors import HSBError
from hsb_core.runs.checkpoints import Checkpoints
from hsb_core.runs.spec import Progress, Spec
from hsb_core.runs.store import Content, Store, write
from hsb_core.settings import stream

if TYPE_CHECKING:
    from hsb_core.training.network import Network

Model = str | Callable[[int, int], Any]  # a name, or (in_channels, n_classes) -> nn.Module
ESTIMATE_AFTER = 6  # steps


def _report_own_images(coupling: Hierarchy, usage: list[dict[str, Any]]) -> None:
    """Say where a user's images are left out or repeated."""
    own = {name for name, level in zip(coupling.level_names, coupling.levels, strict=True) if level.own}
    for split in ("train", "test"):
        rows = [row for row in usage if row["split"] == split and row["level"] in own]
        if uneven := [row for row in rows if not row["available"] == row["distinct"] == row["examples"]]:
            shown = [f"{r['class']}: {r['distinct']} of {r['available']} in {r['examples']}" for r in uneven[:4]]
            say(f"Images used in {split} examples ({'; '.join(shown)}); result.usage lists every class.")


@contextmanager
def _shown(progress: Progress | None) -> Iterator[Progress]:
    """`progress`, with a bar, and with an estimate of the time for a long run."""
    times, bars = list[float](), list[Any]()

    def update(done: int, total: int) -> None:
        if not bars:
            bars.append(stack.enter_context(bar(total, "Training", "step", done - 1)))
        bars[0].update()
        if len(times) < ESTIMATE_AFTER:
            times.append(time.perf_counter())
            if len(times) == ESTIMATE_AFTER and (left := np.diff(times).min() * (total - done)) > 60:
                say(f"Estimated time: {left / 60:,.0f} min. An interrupted run resumes where it stopped.")
        if progress:
            progress(done, total)

    with ExitStack() as stack:
        yield update


def train_and_test(
    spec: Spec[Any],
    builder: Builder,
    model: Model,
    store: Store,
    device: str,
    progress: Progress | None,
    first: "Network | None" = None,
) -> Content:
    """`first` is the network of JTT's first run."""
    from hsb_core.training import devices, evaluation, frozen, loop, models, remedies

    coupling, recipe, sets = builder.coupling, builder.recipe, builder.sets()
    usage = [{"split": split} | row for split in sorted(sets, reverse=True) for row in sets[split].usage()]
    _report_own_images(coupling, usage)

    hardware = devices.choose(device, recipe.precision)
    checkpoints = Checkpoints(store.checkpoint(spec.name), hardware.describe())
    say(f"{'Resuming' if checkpoints.path.exists() else 'Training'} {spec}, on {hardware}.")
    mistakes = None
    if first is not None:
        first.move_to(hardware.device)
        with hardware.session(first):
            mistakes = evaluation.predict(first, sets["train"], hardware) != sets["train"].labels
    rng = stream(spec.seed, "weights")
    network = trained = models.build(model, sets["train"].shape, len(coupling.labels), recipe, rng)
    with hardware.session(network), _shown(progress) as update:
        if recipe.freeze:
            sets = {name: frozen.encode(network, examples, hardware) for name, examples in sets.items()}
            trained = frozen.Head(network)
        train, monitor = sets.pop("train"), sets["test"].subset(_monitor_rows(len(sets["test"]), coupling))
        remedy = remedies.build(train, mistakes, stream(spec.seed, "remedy"))
        validation = sets["validation"] if recipe.select == "worst-group" else None
        arrays = loop.train(
            trained, train, recipe, spec.seed, hardware, monitor, checkpoints, update, remedy, validation
        )
        predictions = {name: evaluation.predict(trained, examples, hardware) for name, examples in sets.items()}

    arrays["counts"] = sets["test"].count(predictions["test"])
    arrays["monitor_predictions"] = monitor_part(predictions["test"], coupling)
    if "validation" in sets:
        arrays["validation_counts"] = sets["validation"].count(predictions["validation"])
    weights = network.weights()
    weights_id = digest(spec.name, *(array.tobytes() for array in weights.values()))
    try:
        write(store.weights(weights_id), {}, weights, compress=False)
    except HSBError as error:  # the result is far smaller, and may still fit
        say(f"The weights are not kept. {error}")
    return {"weights": weights_id, "usage": usage, "provenance": checkpoints.provenance() | network.origin}, arrays


def _monitor_rows(test_size: int, coupling: Hierarchy) -> np.ndarray:
    return np.arange(test_size).reshape(coupling.n_cells, -1)[:, :MONITOR_ROWS].ravel()


def monitor_part(predictions: np.ndarray, coupling: Hierarchy) -> np.ndarray:
    """Of the predictions for the test set, those for the monitor set."""
    return predictions[_monitor_rows(len(predictions), coupling)].astype(np.int16)
