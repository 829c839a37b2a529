"""Accuracy with the simple or the complex columns of slab data shuffled, in percent."""

from collections.abc import Callable

import numpy as np

from hsb_core.errors import HSBError
from hsb_core.metrics.scores import percent
from hsb_core.settings import stream
from hsb_core.slabs.data import SlabData

Predictor = Callable[[np.ndarray], np.ndarray]  # [row, column] -> −1 or +1


def accuracy(predict: Predictor, x: np.ndarray, y: np.ndarray) -> float:
    predicted = np.asarray(predict(x))
    if predicted.shape != y.shape or not np.isin(predicted, (-1, 1)).all():
        raise HSBError("The model must predict one label a row, −1 or +1: convert its output.")
    return percent(np.mean(predicted == y))


def randomized(predict: Predictor, data: SlabData, *, seed: int = 0, per_column: bool = False) -> tuple[float, float]:
    """(S-randomized, Sᶜ-randomized) accuracy. Columns are shuffled across rows before the rotation.

    The complex columns move as one block, as in Shah et al., or `per_column`, as in Gong and Fu's code.
    """
    rng, scores = stream(seed, "randomized"), []
    for columns in (slice(0, 1), slice(1, None)):
        raw = data.raw.copy()
        raw[:, columns] = rng.permuted(raw[:, columns], axis=0) if per_column else rng.permutation(raw[:, columns])
        scores.append(accuracy(predict, raw @ data.rotation, data.y))
    return scores[0], scores[1]
