"""The result of an image run."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hsb_core.data.imageset import image_shape
from hsb_core.errors import HSBError
from hsb_core.experiments import store as files
from hsb_core.experiments.specs import Spec
from hsb_core.experiments.store import Record, Store
from hsb_core.metrics.scores import Score
from hsb_core.spec import WIDTHS, stream

if TYPE_CHECKING:
    import pandas as pd

    from hsb_core.training.models import Network


class Outcome(Score):
    """A score that knows its run, so that views can name it and show its test images."""

    def __init__(self, spec: Spec, counts: np.ndarray, monitor_predictions: np.ndarray, variant: str = "") -> None:
        super().__init__(spec.coupling, counts)
        self.spec, self.monitor_predictions = spec, monitor_predictions
        self.title = f"{spec.model_name}, {variant}" if variant else spec.model_name
        #: Scores on the monitor set during training, by step.
        self.history: dict[int, Score] = {}

    def __repr__(self) -> str:
        spec = self.spec
        return f"<{self.coupling.name}, {self.title}, {spec.protocol}, seed {spec.seed}: {self.headline}>"


class Result(Outcome):
    """A finished run: its counts and metrics, its training history, and what made it."""

    def __init__(self, spec: Spec, record: Record, store: Store) -> None:
        arrays = record.arrays
        super().__init__(spec, arrays["counts"], arrays["monitor_predictions"])
        self.record, self.store = record, store
        self.path, self.origin = record.path, record.origin
        self.provenance: dict[str, Any] = record.meta["provenance"]
        self.loss, self.accuracy = arrays["loss"], arrays["accuracy"]  # on the training set, by epoch
        steps = zip(arrays["monitor_steps"].tolist(), arrays["monitor_counts"], strict=True)
        self.history = {step: Score(spec.coupling, counts) for step, counts in steps}
        self.validation = Score(spec.coupling, arrays["validation_counts"]) if spec.recipe.validation else None

    @property
    def usage(self) -> "pd.DataFrame":
        """For each split and class: the images available, the distinct ones used, and the examples made of them."""
        import pandas as pd

        return pd.DataFrame(self.record.meta["usage"])

    def model(self) -> "Network":
        """The trained module, on the CPU and in eval mode. It takes NCHW images: uint8, or floats from 0 to 1."""
        spec, path = self.spec, self.store.weights(self.record.meta["weights"])
        if not path.exists():
            raise HSBError(f"The weights of this result ({spec}) are not on this machine: run it with retrain=True.")
        if isinstance(spec.model, str) and spec.own_code and spec.model not in WIDTHS:
            raise HSBError(f"A result file does not hold the code of {spec.model!r}: call hsb.run with the factory.")
        from hsb_core.training import loop, models

        arrays = files.read(path).arrays
        shape = (len(arrays["mean"]), *image_shape(spec.coupling, spec.recipe)[1:])
        network = models.build(spec.model, shape, len(spec.coupling.labels), spec.recipe, stream(0))
        loop.load_weights(network, arrays)
        return network.eval()

    def to_dict(self) -> dict[str, Any]:
        """The result as plain JSON values. An undefined AHCA is None."""
        spec = self.spec
        numbers = {name: getattr(self, name) for name in ("ahca", "ahca_reference", "pcs", "worst_group")}
        return {
            "coupling": spec.coupling.name,
            "model": spec.model_name,
            "profile": spec.profile,
            "seed": spec.seed,
            "overrides": spec.overrides,
            **{name: None if np.isnan(value) else value for name, value in numbers.items()},
            "gates": self.gates,
            "classes": spec.coupling.classes,
            "counts": self.counts.tolist(),
            "usage": self.record.meta["usage"],
            "origin": self.origin,
            "path": str(self.path),
            "provenance": self.provenance,
        }
