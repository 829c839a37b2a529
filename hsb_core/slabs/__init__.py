"""Gong and Fu's slab study: its data, its training and its scores."""

from hsb_core.slabs.data import generate
from hsb_core.slabs.metrics import randomized
from hsb_core.slabs.runs import run

__all__ = ["generate", "randomized", "run"]
