"""Hierarchical simplicity bias: coupled datasets, training and metrics.

Names load on first use, so that importing the package, or showing a stored result, never imports torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "HSBError": "errors",
    "Coupling": "data.coupling",
    "from_arrays": "data.own",
    "from_dataset": "data.own",
    "from_folder": "data.own",
    "from_functions": "data.functions",
    "get_coupling": "experiments.catalog",
    "run": "experiments.run",
    "score": "experiments.run",
    "load": "experiments.load",
    "dfr": "experiments.analyses",
    "probes": "experiments.analyses",
    "sweep": "experiments.sweep",
    "summarize": "experiments.sweep",
    "to_csv": "views.tables",
    "ConfusionExplorer": "views.explorer",
    "CouplingEditor": "views.editor",
    "Page": "publishing.page",
}
__all__ = [*_EXPORTS, "slabs"]


def __getattr__(name: str) -> Any:
    if name == "slabs":
        return import_module(f"{__name__}.slabs")
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
