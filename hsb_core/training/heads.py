"""Linear heads on frozen features: last-layer retraining (DFR) and probes.

Features come as [cell, row, feature] of a folded set, so any choice of rows is group-balanced. Rows whose numbers
differ modulo FOLDS share no source image, and every split here is by that fold.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from hsb_core.data.builder import FOLDS

STRENGTHS = (1.0, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)  # the values of C in Kirichenko et al.
FITS = 20
FIT_EXAMPLES = 2000  # at most, in one subsample
PROBE_PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0)  # an example


@dataclass(frozen=True)
class Head:
    weights: np.ndarray  # [feature, label]
    bias: np.ndarray
    strength: float

    def predict(self, features: np.ndarray) -> np.ndarray:
        return (features @ self.weights + self.bias).argmax(-1)


def _standardiser(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's mean and standard deviation, which is 1 for a constant feature."""
    rows = features.reshape(-1, features.shape[-1])
    return rows.mean(0, float), np.where(np.ptp(rows, 0) > 0, rows.std(0, float), 1.0)


def _fit(features: np.ndarray, labels: np.ndarray, strength: float) -> np.ndarray:
    """L1 logistic regression, one label against the rest: [feature + 1, label], with the bias last."""
    from sklearn.exceptions import ConvergenceWarning  # two seconds of imports, which probes do without
    from sklearn.linear_model import LogisticRegression

    x, y = features.reshape(-1, features.shape[-1]).astype(float), np.repeat(labels, features.shape[1])
    columns = []
    for label in range(labels.max() + 1):
        model = LogisticRegression(alpha=1 / strength, l1_ratio=1, tol=1e-3)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # separable data never converges
            model.fit(x, y == label)
        columns.append(np.append(model.coef_, model.intercept_))
    return np.stack(columns, 1)


def retrain(features: np.ndarray, labels: np.ndarray, halves: np.ndarray, rng: np.random.Generator) -> Head:
    """DFR. `labels` has one label a cell; `halves` marks the rows that choose C by their worst group."""
    mean, scale = _standardiser(features)
    x = ((features - mean) / scale).astype(np.float32)
    fitting, tuning = np.flatnonzero(~halves), x[:, halves]
    fitting = fitting[: max(1, FIT_EXAMPLES // len(labels))]

    def merit(strength: float) -> tuple[float, float]:
        fitted = _fit(x[:, fitting], labels, strength)
        right = (Head(fitted[:-1], fitted[-1], strength).predict(tuning) == labels[:, None]).mean(1)
        return right.min(), right.mean()  # the mean breaks ties, as when every C gets some cell all wrong

    strength = max(STRENGTHS, key=merit)
    subsamples = (rng.choice(x.shape[1], len(fitting), replace=False) for _ in range(FITS))
    fitted = np.mean([_fit(x[:, rows], labels, strength) for rows in subsamples], axis=0)
    weights = fitted[:-1] / scale[:, None]
    return Head(weights, fitted[-1] - mean @ weights, strength)


def folds(features: np.ndarray) -> np.ndarray:
    return np.arange(features.shape[1]) % FOLDS


def cross_retrain(features: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> list[Head]:
    """A head for the even folds and one for the odd, each fitted and tuned on the others."""
    fold = folds(features)
    return [retrain(features[:, others], labels, fold[others] >= 2, rng) for others in (fold % 2 == 1, fold % 2 == 0)]


def _ridge(fitted: np.ndarray, scored: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """Accuracy on `scored` of ridge heads for each level's class: [penalty, level]."""
    mean, scale = _standardiser(fitted)
    x, held = ((part.reshape(-1, len(mean)) - mean) / scale for part in (fitted, scored))
    values, vectors = np.linalg.eigh(x.T @ x / len(x))  # one decomposition serves every penalty and level
    held, accuracy = held @ vectors, np.empty((len(PROBE_PENALTIES), cues.shape[1]))
    for k, classes in enumerate(cues.T):
        targets = np.eye(classes.max() + 1)[classes].repeat(fitted.shape[1], axis=0)
        projected = vectors.T @ (x.T @ targets) / len(x)
        for i, penalty in enumerate(PROBE_PENALTIES):
            predicted = (held @ (projected / (values + penalty)[:, None])).argmax(1)
            accuracy[i, k] = np.mean(predicted == classes.repeat(scored.shape[1]))
    return accuracy


def probe(features: np.ndarray, cues: np.ndarray) -> np.ndarray:
    """For each level of `cues` [cell, level]: the accuracy, in percent, of heads fitted and tuned on the other half."""
    fold, total = folds(features), np.zeros(cues.shape[1])
    for half in (0, 1):
        best = _ridge(features[:, fold == half], features[:, fold == half + 2], cues).argmax(0)
        scored = fold % 2 != half
        total += scored.mean() * _ridge(features[:, ~scored], features[:, scored], cues)[best, range(len(best))]
    return 100 * total
