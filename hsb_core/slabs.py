"""The slab study's public names: `hsb.slabs.generate`, `run` and `randomized`."""

from hsb_core.data.slabs import generate
from hsb_core.experiments.slab_runs import run
from hsb_core.metrics.randomized import randomized

__all__ = ["generate", "randomized", "run"]
