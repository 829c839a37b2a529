"""The playground that needs no kernel: any map of digits 1 and 2 to two CIFAR-10 classes each, with its run."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hsb_book import studies
from hsb_core.data.builtin import CIFAR_CLASSES
from hsb_core.data.catalog import COUPLINGS
from hsb_core.data.coupling import Coupling
from hsb_core.data.hierarchy import Hierarchy
from hsb_core.errors import HSBError
from hsb_core.metrics.scores import Score
from hsb_core.runs.images import ImageResult, ImageSpec
from hsb_core.views.confusion_plot import confusion
from hsb_core.views.score_view import ScoreView, chips
from hsb_core.views.style import Plot
from hsb_core.views.thumbnails import Sheet, monitor_set
from hsb_core.views.widget import Widget

STATIC = Path(__file__).parent / "static"
PAPER = COUPLINGS["mnist-cifar"]
POSSIBLE = math.comb(10, 2) * math.comb(8, 2) // 2  # exchanging the digits gives no new map
EXAMPLES = 4  # shown for one matrix entry


def _tiles(spec: ImageSpec, sheet: Sheet) -> dict[str, Any]:
    """The tiles of the digits [digit, row] and of the photographs [class, row]. Every map is tested on these."""
    everything = Coupling(["mnist", "cifar10"], {1: CIFAR_CLASSES[:5], 2: CIFAR_CLASSES[5:]})
    monitor = monitor_set(ImageSpec.make(everything, profile=spec.profile, seed=spec.seed))
    tiles = np.reshape(sheet.add(monitor), (*everything.shape, -1, 2))
    return {"digits": tiles[:, 0, :, 0].tolist(), "photographs": tiles[0, :, :, 1].tolist()}


def _landed(result: ImageResult) -> list[list[int]]:
    """For each entry of the matrices, the first rows of its test cell that landed there."""
    cells = result.monitor_predictions.reshape(result.coupling.n_cells, -1)
    labels = range(len(result.coupling.labels))
    return [np.flatnonzero(cell == label)[:EXAMPLES].tolist() for cell in cells for label in labels]


def _classes(coupling: Hierarchy) -> list[int]:
    return [CIFAR_CLASSES.index(label) for label in coupling.labels]


def _maps(results: Sequence[ImageResult]) -> list[dict[str, Any]]:
    """Highest AHCA first. A map's dot lies at its AHCA's whole number, on top of the others there."""
    ranked = sorted(results, key=lambda result: -result.ahca)
    values, piles, found = [result.ahca for result in ranked], Counter[int](), []
    for result, ahca in zip(ranked, values, strict=True):
        pile = math.floor(ahca + 0.5)  # rounding halves to even would make every other pile higher
        piles[pile] += 1
        found.append(
            {
                "classes": _classes(result.coupling),
                "counts": result.counts.tolist(),
                "scores": [value for _, value, _ in chips(result)],
                "landed": _landed(result),
                "rank": values.index(ahca) + 1,
                "dot": [pile, piles[pile]],
            }
        )
    return found


class Playground(Widget):
    """`results` are runs of the study `pairings`, of one model, profile and seed: by default, the published ones."""

    module = STATIC / "playground.js"
    styles = (*Widget.styles, STATIC / "playground.css")

    def __init__(self, results: Sequence[ImageResult] | None = None) -> None:
        results = studies.published_pairings() if results is None else results
        if not results:
            raise HSBError("The playground has nothing to show: give it runs of the study `pairings`.")
        self._shown = next((result for result in results if result.coupling.paths == PAPER.paths), results[0])
        spec, sheet = self._shown.spec, Sheet()
        self.data = {
            "names": CIFAR_CLASSES,
            "start": _classes(self._shown.coupling),
            "paper": _classes(PAPER),
            "possible": POSSIBLE,
            "protocol": f"{spec.model_name}, {spec.protocol}, seed {spec.seed}",
            "maps": _maps(results),
            "explorer": ScoreView([Score(spec.coupling, self._shown.counts)]).payload(),  # each map fills in its own
            **_tiles(spec, sheet),
            "sheet": sheet.export(),
        }

    def plot(self) -> Plot:
        return confusion(self._shown)
