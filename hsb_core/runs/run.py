"""The calls that give an image run's result, or score a model trained elsewhere."""

from collections.abc import Mapping
from typing import Any

from hsb_core.data.catalog import CouplingLike, get_coupling
from hsb_core.data.coupling import Coupling
from hsb_core.metrics.scores import Score
from hsb_core.runs.image_training import Model
from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.runs.obtaining import obtain
from hsb_core.runs.store import open_store
from hsb_core.settings import PROFILES, WIDTHS, Seed, coerce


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
) -> ImageResult:
    """Train a model on a coupling and test it on every combination of classes, or load that run if it is stored."""
    return obtain(ImageSpec.make(coupling, model, profile, seed, overrides, cache_key), open_store(), device, retrain)


def stored(coupling: CouplingLike, overrides: Mapping[str, Any] | None = None) -> list[ImageResult]:
    """Every stored run of a coupling with a built-in model: by model, then largest profile first, then by seed."""
    store, tree = open_store(), ImageSpec.make(coupling, overrides=overrides).coupling  # own images are read once
    firsts = [ImageSpec.make(tree, model, p, 0, overrides) for model in WIDTHS for p in reversed(PROFILES)]
    found = (first.with_seed(seed).find(store) for first in firsts for seed in store.seeds(first.family))
    return [result for result in found if result]


class NamedScore(Score):
    """The score of a model trained elsewhere, with the name and seed by which tables list it."""

    def __init__(self, coupling: Coupling, counts: Any, name: str, seed: int) -> None:
        super().__init__(coupling, counts)
        self.title, self.seed = name, seed


def score(coupling: CouplingLike, counts: Any, name: str = "own model", seed: int = 0) -> NamedScore:
    """The metrics of a model trained anywhere, from `test.count(predictions)`."""
    return NamedScore(get_coupling(coupling), counts, str(name), coerce(seed, Seed, "The seed"))
