"""The settings of a slab run, and its three profiles."""

from typing import Annotated, Any, Literal

from pydantic import Field

from hsb_core.settings import Count, NonNegative, Positive, Precision, Seed, Share
from hsb_core.slabs.data import DATASETS, SlabSettings

CAPS = {"lms5": 250_000, "lms7": 250_000, "ms57": 100_000}  # the steps at which the authors' code gives up


class SlabRecipe(SlabSettings):
    """Slab data and its training. The defaults follow Gong and Fu's code, but for the cap."""

    n_validation: Count = Field(10_000, description="Validation rows")
    depth: Count = Field(2, description="Hidden layers")
    width: Count = Field(300, description="Units of each hidden layer")
    activation: Literal["relu", "tanh", "sigmoid"] = Field("relu", description="`relu`, `tanh` or `sigmoid`")
    batch_size: Count = Field(256, description="Rows a step")
    lr: Positive = Field(0.3, description="Learning rate")
    momentum: Annotated[Share, Field(lt=1)] = Field(0.0, description="SGD momentum")
    weight_decay: NonNegative = Field(5e-4, description="SGD weight decay")
    max_steps: Count = Field(80_000, description="The cap on steps")
    precision: Precision = Field("auto", description="As for images")
    data_seed: Seed | None = Field(None, description="Seed of the data, instead of the run's")
    init_seed: Seed | None = Field(None, description="Seed of the initial weights, instead of the run's")
    order_seed: Seed | None = Field(None, description="Seed of the batch order, instead of the run's")

    @property
    def stack_key(self) -> tuple[object, ...]:
        """Runs that agree in this can train as one stack."""
        network = self.d, self.depth, self.width, self.activation, self.precision
        return *network, self.batch_size, self.lr, self.momentum, self.weight_decay


def slab_defaults(dataset: str, profile: str) -> dict[str, Any]:
    training = {"lr": 0.1, "momentum": 0.9, "max_steps": 30_000} if dataset == "ms57" else {}
    sizes = {"quick": {"width": 100, "max_steps": 10_000}, "standard": {}, "paper": {"max_steps": CAPS[dataset]}}
    return DATASETS[dataset] | training | sizes[profile]
