"""Whether a network's logits are a sum of a term for the cue and a term for the last level's image."""

from typing import Any

import numpy as np

from hsb_core.data.hierarchy import Hierarchy
from hsb_core.errors import HSBError
from hsb_core.metrics.scores import percent


class Additivity:
    """Measures of the logits for every pair of some cues and some images of the last level. Shares are in percent.

    `logits` is [group, cue, label, image, predicted]. A cue is one image of each coarse level on a group's path.
    """

    def __init__(self, coupling: Hierarchy, logits: Any) -> None:
        self.coupling, self.logits = coupling, np.asarray(logits, float)
        groups, labels = len(coupling.groups()), len(coupling.labels)
        if self.logits.ndim != 5 or self.logits.shape[::2] != (groups, labels, labels):
            raise HSBError(
                f"Logits of shape {self.logits.shape} do not fit: give [{groups} groups, cues, {labels} labels, "
                f"images, {labels} logits]."
            )
        centred = self.logits - self.logits.mean(-1, keepdims=True)  # a shift of all logits changes no probability
        mean = centred.mean((0, 1, 2, 3))
        of_cue = centred.mean((2, 3), keepdims=True) - mean
        of_image = centred.mean((0, 1), keepdims=True) - mean
        best_sum = mean + of_cue + of_image
        variances = np.array([np.mean(term**2) for term in (of_cue, of_image, centred - best_sum)])
        with np.errstate(invalid="ignore"):  # logits that never vary have no shares
            #: Shares of the logits' variance: the cue's term, the image's term, and what their sum leaves.
            self.cue, self.image, self.interaction = map(percent, variances / variances.sum())
        #: How often the sum of the two terms predicts the same label as the network.
        self.same_prediction = percent(np.mean(best_sum.argmax(-1) == centred.argmax(-1)))
        own, other = self._margins()
        #: Accuracy among the labels of the true label's group, under that group's cues and under the other groups'.
        self.own_cue_accuracy, self.other_cue_accuracy = (percent(_mean(np.heaviside(x, 0.5))) for x in (own, other))
        #: The mean lead of the true label's logit over the best other one in its group, likewise.
        self.own_cue_margin, self.other_cue_margin = _mean(own), _mean(other)

    def _margins(self) -> tuple[list[float], list[float]]:
        own, other = list[float](), list[float]()
        for group, leaves in enumerate(self.coupling.groups().values()):
            for label in leaves if len(leaves) > 1 else ():
                logits = self.logits[:, :, label]
                lead = logits[..., label] - logits[..., [rival for rival in leaves if rival != label]].max(-1)
                own.extend(lead[group].ravel())
                other.extend(np.delete(lead, group, 0).ravel())
        return own, other

    def metrics(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if isinstance(value, float)}

    def __repr__(self) -> str:
        return (
            f"<Additivity: cue {self.cue:.1f}, image {self.image:.1f}, interaction {self.interaction:.1f}; "
            f"the sum gives {self.same_prediction:.1f}% of the predictions>"
        )


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else float("nan")
