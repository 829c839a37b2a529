"""The numbers that Du prints in figure 4, in percent."""

from hsb_core.data.catalog import known_as
from hsb_core.runs.images import RunScore

CATEGORIES = (("automobile", "truck"), ("cat", "dog"))  # of semantic accuracy
RESNETS = ("resnet18", "resnet18-imagenet-stem")

SCORES = {
    "mnist-cifar": {"ahca": 93.65, "pcs": 49.35},
    "cifar-mnist": {"ahca": 0.93, "pcs": 99.24},
    "patch-mnist": {"ahca": 78.05, "pcs": 49.96},
    "mnist-patch": {"ahca": 0.00, "pcs": 100.00},
}
ACCURACIES = {
    "Spurious": {"accuracy": 49.24, "semantic accuracy": 96.83},
    "DFR": {"accuracy": 68.12, "semantic accuracy": 97.55},
    "Baseline": {"accuracy": 87.75, "semantic accuracy": 98.30},
}


def printed(result: RunScore) -> dict[str, float]:
    """What the paper prints for this coupling and kind of model, if anything."""
    return SCORES.get(known_as(result.coupling) or "", {}) if result.title in RESNETS else {}


def accuracy(network: str, spurious: RunScore, kind: str = "accuracy") -> float | None:
    """What figure 4b prints for Spurious, either variant of DFR, or Baseline, if `spurious` is that figure's run."""
    return ACCURACIES[network.split()[0]][kind] if printed(spurious) == SCORES["mnist-cifar"] else None


def is_full_protocol(profile: str, overrides: object) -> bool:
    return profile == "paper" and not overrides
