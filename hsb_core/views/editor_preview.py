"""What the editor shows of a map before it is trained: examples, the ideal hierarchy, and the run as YAML."""

import copy
import shlex
from pathlib import Path
from typing import Any

from hsb_core.data.builder import Builder
from hsb_core.data.coupling_files import to_yaml
from hsb_core.data.imageset import ImageSet
from hsb_core.data.levels import Level
from hsb_core.metrics.scores import hierarchical
from hsb_core.runs.images import ImageSpec
from hsb_core.views.score_view import ScoreView
from hsb_core.views.thumbnails import Sheet

EXAMPLES = 3  # a leaf


def is_folder(level: Level) -> bool:
    return level.own and Path(level.reference).is_absolute()


def examples(spec: ImageSpec, per_leaf: int) -> ImageSet:
    few = {"data": "sample", "train_per_class": per_leaf, "leak": 0.0, "validation": 0.0}
    return Builder(spec.coupling, spec.recipe.model_copy(update=few), spec.seed).train()


def run_as_yaml(spec: ImageSpec) -> str:
    """A coupling file with all of the run's settings, and in a comment the command that does that run."""
    coupling = copy.copy(spec.coupling)
    coupling.settings = spec.overrides
    if spec.holds_own_code or any(level.own and not is_folder(level) for level in coupling.levels):
        return f"{to_yaml(coupling)}# No file can name your own arrays or code: pass them to hsb.run.\n"
    options = ["--model", spec.model_name, "--profile", spec.profile, "--seed", str(spec.seed)]
    return f"{to_yaml(coupling)}# Save this as map.yml, then:\n# hsb run map.yml {shlex.join(options)}\n"


def preview(spec: ImageSpec) -> dict[str, Any]:
    coupling, sheet = spec.coupling, Sheet()
    tiles = sheet.add(examples(spec, EXAMPLES))
    rows = [[" + ".join(path), tiles[EXAMPLES * leaf :][:EXAMPLES]] for leaf, path in enumerate(coupling.paths)]
    ideal = ScoreView([hierarchical(coupling)]).payload() | {"ideal": True, "sized": False}
    return {"run": spec.name, "examples": rows, "sheet": sheet.export(), "ideal": ideal, "yaml": run_as_yaml(spec)}
