"""The one place that tells the kinds of run apart: a name becomes a spec here, and a file a result."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsb_core.data.catalog import CouplingLike
from hsb_core.errors import HSBError
from hsb_core.names import match
from hsb_core.runs import store
from hsb_core.runs.analyses import READERS
from hsb_core.runs.image_training import Model
from hsb_core.runs.images import ImageSpec
from hsb_core.runs.spec import Spec
from hsb_core.slabs.data import DATASETS
from hsb_core.slabs.runs import SlabSpec
from hsb_core.writing import PathLike

NO_MODELS = "Slab runs have no models to sweep or choose: vary the settings depth, width or activation instead."


def make_spec(
    subject: CouplingLike,
    model: Model | None,
    profile: str,
    seed: int,
    overrides: Mapping[str, Any] | None,
    cache_key: str | None = None,
) -> Spec[Any]:
    """The spec of a slab dataset's name, which takes no model, or of a coupling."""
    if isinstance(subject, str) and match(subject, DATASETS):
        return SlabSpec.make(subject, profile, seed, overrides)
    return ImageSpec.make(subject, "resnet18" if model is None else model, profile, seed, overrides, cache_key)


def load(path: PathLike) -> Any:
    """The image result, slab result or analysis in a file, with no need for the data that made it."""
    record = store.read(Path(path).expanduser().resolve())
    kind = record.meta.get("kind")
    if kind not in ("images", "slabs", *READERS):
        raise HSBError(f"{path} holds weights or a checkpoint, not a result: open a file from the results folder.")
    if kind in READERS:
        return READERS[kind](ImageSpec.from_meta(record.meta["spec"]), record)
    spec = (SlabSpec if kind == "slabs" else ImageSpec).from_meta(record.meta["spec"])
    return spec.result(record, store.open_store(record.path.parent))
