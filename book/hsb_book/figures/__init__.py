"""The plots and tables that several notebooks share."""

from hsb_book.figures.bar_plots import bars
from hsb_book.figures.cue_ranking import ranking
from hsb_book.figures.line_plots import curves
from hsb_book.figures.score_tables import means, pulls, remedies, scores
from hsb_book.figures.slab_feature import SlabFeature
from hsb_book.figures.slab_results import slab_curves, slab_means
from hsb_core.views.style import drawing

__all__ = [
    "SlabFeature",
    "bars",
    "curves",
    "drawing",
    "means",
    "pulls",
    "ranking",
    "remedies",
    "scores",
    "slab_curves",
    "slab_means",
]
