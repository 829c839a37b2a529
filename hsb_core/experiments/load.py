"""Opens any stored file by its path."""

import os
from pathlib import Path
from typing import Any

from hsb_core.errors import HSBError
from hsb_core.experiments import store
from hsb_core.experiments.analyses import dfr_of, probes_of
from hsb_core.experiments.result import Result
from hsb_core.experiments.slab_runs import SlabResult, SlabSpec
from hsb_core.experiments.specs import Spec


def load(path: str | os.PathLike[str]) -> Any:
    """The image result, slab result, DFR or probe table in a file, with no need for the data that made it."""
    record = store.read(Path(path).expanduser().resolve())
    kind = record.meta.get("kind")
    if kind == "slabs":
        return SlabResult(SlabSpec.from_meta(record.meta["spec"]), record)
    if kind not in ("images", "dfr", "probes"):
        raise HSBError(f"{path} holds weights or a checkpoint, not a result: open a file from the results folder.")
    spec = Spec.from_meta(record.meta["spec"])
    if kind == "images":
        return Result(spec, record, store.Store(record.path.parent))
    return (dfr_of if kind == "dfr" else probes_of)(spec, record)
