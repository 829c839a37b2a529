"""Analyses of a run's saved weights: last-layer retraining and layer probes. Each is stored beside its run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hsb_core.data.builder import FOLDS, MONITOR_ROWS, Builder
from hsb_core.data.builtin import Patch
from hsb_core.data.imageset import ImageSet
from hsb_core.environment import say
from hsb_core.errors import HSBError
from hsb_core.experiments.provenance import provenance
from hsb_core.experiments.result import Outcome, Result
from hsb_core.experiments.specs import Spec, check_device
from hsb_core.experiments.store import Content, Record
from hsb_core.spec import stream

if TYPE_CHECKING:
    import pandas as pd

    from hsb_core.training.hardware import Hardware
    from hsb_core.training.models import Network

REVISION = 1
MOST_EXAMPLES = 8_000  # in a re-paired set, and in a probe
VARIANTS = {"repaired": "DFR re-paired", "held_out": "DFR held-out"}


def _grid(features: np.ndarray, examples: ImageSet) -> np.ndarray:
    return features.reshape(examples.coupling.n_cells, -1, *features.shape[1:])


def _splittable(examples: ImageSet, split: str) -> ImageSet:
    fixed = [
        n for n, x in zip(examples.coupling.level_names, examples.coupling.levels, strict=True) if isinstance(x, Patch)
    ]
    for row in examples.usage():
        if row["examples"] < FOLDS or (row["distinct"] < FOLDS and row["level"] not in fixed):
            raise HSBError(
                f"{row['level']} class {row['class']!r} has {row['distinct']} {split} images, and fitting a head needs "
                f"{FOLDS} to split: use more."
            )
    return examples


def _dfr(builder: Builder, network: "Network", hardware: "Hardware") -> Content:
    from hsb_core.training import features, heads

    test, repaired = _splittable(builder.test(), "test"), _splittable(builder.repaired(MOST_EXAMPLES), "training")
    on_test, on_repaired = (_grid(features.last_layer(network, x, hardware), x) for x in (test, repaired))
    labels, rng = _grid(test.labels, test)[:, 0], stream(builder.seed, "dfr")
    head = heads.retrain(on_repaired, labels, heads.folds(on_repaired) % 2 == 1, rng)
    held_out, strengths = heads.cross_retrain(on_test, labels, rng)
    arrays = {}
    for variant, predictions in (("repaired", head.predict(on_test)), ("held_out", held_out)):
        arrays[f"{variant}/counts"] = test.count(predictions.ravel())
        arrays[f"{variant}/monitor_predictions"] = predictions[:, :MONITOR_ROWS].ravel().astype(np.int16)
    return {"strengths": {"repaired": [head.strength], "held_out": strengths}}, arrays


def _probes(builder: Builder, network: "Network", hardware: "Hardware") -> Content:
    from hsb_core.training import features, heads
    from hsb_core.training.cpu.threads import share

    test = _splittable(builder.test(), "test")
    rows = max(FOLDS, MOST_EXAMPLES // builder.coupling.n_cells)
    test = test.subset(_grid(np.arange(len(test)), test)[:, :rows].ravel())
    stages, cues = features.stages(network, test, hardware), _grid(test.cues, test)[:, 0]
    accuracy = share(lambda x: heads.probe(_grid(x, test), cues), stages.values())
    return {"stages": list(stages)}, {"accuracy": np.array(accuracy)}


ANALYSES: dict[str, Callable[[Builder, "Network", "Hardware"], Content]] = {"dfr": _dfr, "probes": _probes}


def analysis_name(result: Result, kind: str) -> str:
    return f"{result.spec.name}.{kind}{REVISION}-{result.record.meta['weights'][:8]}"


def analyse(result: Result, kind: str, device: str = "auto") -> Record:
    def make() -> Content:
        spec, network, started = result.spec, result.model(), time.perf_counter()
        from hsb_core.training.hardware import Hardware

        hardware = Hardware.choose(device, spec.recipe.precision)
        say(f"Fitting {kind} for {spec}.")
        with hardware.session(network):
            builder = Builder(spec.coupling, spec.recipe, spec.seed)
            meta, arrays = ANALYSES[kind](builder, network.to(hardware.device), hardware)
        made = provenance(hardware.describe(), time.perf_counter() - started)
        return meta | {"kind": kind, "spec": spec.to_meta(), "provenance": made}, arrays

    if not isinstance(result, Result):
        raise HSBError(
            f"{kind} needs a trained network, and a {type(result).__name__} has none: pass hsb.run's result."
        )
    device = check_device(device)
    return result.store.obtain(analysis_name(result, kind), make)


@dataclass(frozen=True)
class DFR:
    """A network after last-layer retraining, in two variants that differ in what the head is fitted on."""

    repaired: Outcome  #: the training images, paired uniformly
    held_out: Outcome  #: half of the test images, scored on the other half, and swapped
    strengths: dict[str, list[float]]  #: the C that each head chose

    @property
    def variants(self) -> list[Outcome]:
        return [self.repaired, self.held_out]


def dfr_of(spec: Spec, record: Record) -> DFR:
    repaired, held_out = (
        Outcome(spec, record.arrays[f"{variant}/counts"], record.arrays[f"{variant}/monitor_predictions"], title)
        for variant, title in VARIANTS.items()
    )
    return DFR(repaired, held_out, record.meta["strengths"])


def probes_of(spec: Spec, record: Record) -> "pd.DataFrame":
    import pandas as pd

    stages = pd.Index(record.meta["stages"], name="stage")
    return pd.DataFrame(record.arrays["accuracy"], index=stages, columns=list(spec.coupling.level_names))


def dfr(result: Result, device: str = "auto") -> DFR:
    """Retrain the last layer on group-balanced data (Kirichenko et al., 2022), or load that if it is stored."""
    record = analyse(result, "dfr", device)
    return dfr_of(result.spec, record)


def probes(result: Result, device: str = "auto") -> "pd.DataFrame":
    """How well a linear head reads each level's class (columns) after each stage (rows), in percent."""
    record = analyse(result, "probes", device)
    return probes_of(result.spec, record)
