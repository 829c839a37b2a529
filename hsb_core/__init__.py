"""Hierarchical simplicity bias: coupled datasets, training and metrics.

Names load on first use, so that importing the package, or showing a stored result, never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from hsb_book.page import Page as Page
    from hsb_book.studies import STUDIES as STUDIES
    from hsb_core import slabs as slabs
    from hsb_core.data.catalog import get_coupling as get_coupling
    from hsb_core.data.coupling import Coupling as Coupling
    from hsb_core.data.user_folders import from_folder as from_folder
    from hsb_core.data.user_sources import from_arrays as from_arrays
    from hsb_core.data.user_sources import from_dataset as from_dataset
    from hsb_core.data.user_transforms import from_functions as from_functions
    from hsb_core.errors import HSBError as HSBError
    from hsb_core.lookup import load as load
    from hsb_core.metrics.additivity import Additivity as Additivity
    from hsb_core.metrics.audit import audit as audit
    from hsb_core.runs.analyses import additivity as additivity
    from hsb_core.runs.analyses import dfr as dfr
    from hsb_core.runs.analyses import probes as probes
    from hsb_core.runs.run import run as run
    from hsb_core.runs.run import score as score
    from hsb_core.runs.run import stored as stored
    from hsb_core.sweeps.plan import Point as Point
    from hsb_core.sweeps.sweep import run_all as run_all
    from hsb_core.sweeps.sweep import sweep as sweep
    from hsb_core.sweeps.table import summarize as summarize
    from hsb_core.sweeps.table import tabulate as tabulate
    from hsb_core.training.models import mlp as mlp
    from hsb_core.training.models import resnet18 as resnet18
    from hsb_core.training.remedies import Remedy as Remedy
    from hsb_core.views import plots as plots
    from hsb_core.views.editor import CouplingEditor as CouplingEditor
    from hsb_core.views.explorer import ConfusionExplorer as ConfusionExplorer
    from hsb_core.views.latex import to_latex as to_latex
    from hsb_core.views.tables import to_csv as to_csv
else:
    _MODULES = {"slabs": "hsb_core.slabs", "plots": "hsb_core.views.plots"}
    _NAMES = {
        "hsb_book.page": ["Page"],
        "hsb_book.studies": ["STUDIES"],
        "hsb_core.data.catalog": ["get_coupling"],
        "hsb_core.data.coupling": ["Coupling"],
        "hsb_core.data.user_folders": ["from_folder"],
        "hsb_core.data.user_sources": ["from_arrays", "from_dataset"],
        "hsb_core.data.user_transforms": ["from_functions"],
        "hsb_core.errors": ["HSBError"],
        "hsb_core.lookup": ["load"],
        "hsb_core.metrics.additivity": ["Additivity"],
        "hsb_core.metrics.audit": ["audit"],
        "hsb_core.runs.analyses": ["additivity", "dfr", "probes"],
        "hsb_core.runs.run": ["run", "score", "stored"],
        "hsb_core.sweeps.plan": ["Point"],
        "hsb_core.sweeps.sweep": ["run_all", "sweep"],
        "hsb_core.sweeps.table": ["summarize", "tabulate"],
        "hsb_core.training.models": ["mlp", "resnet18"],
        "hsb_core.training.remedies": ["Remedy"],
        "hsb_core.views.editor": ["CouplingEditor"],
        "hsb_core.views.explorer": ["ConfusionExplorer"],
        "hsb_core.views.latex": ["to_latex"],
        "hsb_core.views.tables": ["to_csv"],
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names}
    __all__ = [*_HOMES, *_MODULES]

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(_MODULES[name])
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
