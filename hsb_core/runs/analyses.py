"""Analyses of a run's saved weights: last-layer retraining, probes and additivity. Each is stored beside its run."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from hsb_core.data.builder import MOST_FITTED, Builder
from hsb_core.data.imageset import ImageSet
from hsb_core.environment import say
from hsb_core.errors import HSBError
from hsb_core.metrics.additivity import Additivity
from hsb_core.runs.image_training import monitor_part
from hsb_core.runs.images import ImageResult, ImageSpec, RunScore
from hsb_core.runs.provenance import provenance
from hsb_core.runs.spec import Result
from hsb_core.runs.store import Content, Record
from hsb_core.settings import check_device, stream

if TYPE_CHECKING:
    import pandas as pd

    from hsb_core.training.hardware import Hardware
    from hsb_core.training.network import Network

REVISION = 1
VARIANTS = {"repaired": "DFR re-paired", "held_out": "DFR held-out"}


def _grid(features: np.ndarray, examples: ImageSet) -> np.ndarray:
    return features.reshape(examples.coupling.n_cells, -1, *features.shape[1:])


def _dfr(builder: Builder, network: "Network", hardware: "Hardware") -> Content:
    from hsb_core.training import features, heads

    test, folded, repaired = builder.test(), builder.folded_test(), builder.repaired()
    on_test, on_repaired = (features.last_layer(network, examples, hardware) for examples in (test, repaired))
    on_folded = on_test if np.array_equal(folded.picks, test.picks) else features.last_layer(network, folded, hardware)
    labels, rng, on_repaired = _grid(test.labels, test)[:, 0], stream(builder.seed, "dfr"), _grid(on_repaired, repaired)
    head = heads.retrain(on_repaired, labels, heads.folds(on_repaired) % 2 == 1, rng)
    even, odd = heads.cross_retrain(_grid(on_folded, folded), labels, rng)
    held_out = np.where(builder.test_folds(test) % 2, odd.predict(on_test), even.predict(on_test))
    arrays = {}
    for variant, predictions in (("repaired", head.predict(on_test)), ("held_out", held_out)):
        arrays[f"{variant}/counts"] = test.count(predictions)
        arrays[f"{variant}/monitor_predictions"] = monitor_part(predictions, builder.coupling)
    return {"strengths": {"repaired": [head.strength], "held_out": [even.strength, odd.strength]}}, arrays


def _probes(builder: Builder, network: "Network", hardware: "Hardware") -> Content:
    from hsb_core.training import features, heads
    from hsb_core.training.cpu.threads import share

    test = builder.folded_test(MOST_FITTED)
    stages, cues = features.stages(network, test, hardware), _grid(test.cues, test)[:, 0]
    accuracy = share(lambda x: heads.probe(_grid(x, test), cues), stages.values())
    return {"stages": list(stages)}, {"accuracy": np.array(accuracy)}


def _additivity(builder: Builder, network: "Network", hardware: "Hardware") -> Content:
    from hsb_core.training.evaluation import evaluate

    pairs, shape = builder.all_pairs()
    logits = np.concatenate(evaluate(network, pairs, hardware, lambda x: x.float().cpu().numpy()))
    return {}, {"logits": logits.reshape(*shape, -1)}


ANALYSES: dict[str, Callable[[Builder, "Network", "Hardware"], Content]] = {
    "dfr": _dfr,
    "probes": _probes,
    "additivity": _additivity,
}


def analysis_name(result: Result, kind: str) -> str:
    return f"{result.spec.name}.{kind}{REVISION}-{result.record.meta['weights'][:8]}"


def analyse(result: object, kind: str, device: str = "auto") -> Record:
    """An analysis of a result, computed unless it is stored."""
    if not isinstance(result, ImageResult):
        raise HSBError(
            f"{kind} needs a trained network, and a {type(result).__name__} has none: pass hsb.run's result."
        )
    spec, store, name, device = result.spec, result.store, analysis_name(result, kind), check_device(device)
    if record := store.find(name):
        return record
    network = result.model()
    from hsb_core.training import devices

    with store.lock(name):
        if record := store.find(name):
            return record
        hardware, started = devices.choose(device, spec.recipe.precision), time.perf_counter()
        say(f"Fitting {kind} for {spec}.")
        network.move_to(hardware.device)
        with hardware.session(network):
            meta, arrays = ANALYSES[kind](spec.builder(), network, hardware)
        made = provenance(hardware.describe(), time.perf_counter() - started)
        return store.save(name, (meta | {"kind": kind, "spec": spec.to_meta(), "provenance": made}, arrays))


@dataclass(frozen=True)
class DFR:
    """A network after last-layer retraining, in two variants that differ in what the head is fitted on."""

    repaired: RunScore  #: the training images, paired uniformly
    held_out: RunScore  #: half of the test images, scored on the other half, and swapped
    strengths: dict[str, list[float]]  #: the C that each head chose

    @property
    def variants(self) -> list[RunScore]:
        return [self.repaired, self.held_out]


def dfr_of(spec: ImageSpec, record: Record) -> DFR:
    repaired, held_out = (
        RunScore(spec, record.arrays[f"{variant}/counts"], record.arrays[f"{variant}/monitor_predictions"], title)
        for variant, title in VARIANTS.items()
    )
    return DFR(repaired, held_out, record.meta["strengths"])


def probes_of(spec: ImageSpec, record: Record) -> "pd.DataFrame":
    import pandas as pd

    stages = pd.Index(record.meta["stages"], name="stage")
    return pd.DataFrame(record.arrays["accuracy"], index=stages, columns=list(spec.coupling.level_names))


def additivity_of(spec: ImageSpec, record: Record) -> Additivity:
    return Additivity(spec.coupling, record.arrays["logits"])


READERS = {"dfr": dfr_of, "probes": probes_of, "additivity": additivity_of}


def dfr(result: Result, device: str = "auto") -> DFR:
    """Retrain the last layer on group-balanced data (Kirichenko et al., 2022), or load that if it is stored."""
    record = analyse(result, "dfr", device)
    return dfr_of(cast(ImageSpec, result.spec), record)


def probes(result: Result, device: str = "auto") -> "pd.DataFrame":
    """How well a linear head reads each level's class (columns) after each stage (rows), in percent."""
    record = analyse(result, "probes", device)
    return probes_of(cast(ImageSpec, result.spec), record)


def additivity(result: Result, device: str = "auto") -> Additivity:
    """How nearly the logits are a term for the cue plus a term for the last level's image."""
    record = analyse(result, "additivity", device)
    return additivity_of(cast(ImageSpec, result.spec), record)
