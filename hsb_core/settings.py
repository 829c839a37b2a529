"""The settings of an image run, the three profiles, and the seed streams."""

import re
import zlib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from hsb_core.errors import HSBError
from hsb_core.names import choose, match, unknown


def _number(value: Any) -> Any:
    """Keep `True` from passing as 1, and let `5e4` pass as a whole number."""
    if isinstance(value, bool):
        raise ValueError("input should be a number")
    if isinstance(value, str) and "e" in value.lower():
        try:
            return float(value)
        except ValueError:
            pass
    return value


Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Seed = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Precision = Literal["auto", "fp32", "bf16"]
METHODS = ("erm", "reweight", "groupdro", "jtt", "spectral", "mixup")
OWN_METHOD = "own:"  # with the class's name, it stands for a user's remedy in files and tables


def _method(value: Any) -> str | type:
    if isinstance(value, type) or str(value).startswith(OWN_METHOD):
        return value
    if name := match(value, METHODS):
        return name
    raise ValueError(f"input should be {', '.join(METHODS)} or a subclass of hsb.Remedy")


def _method_name(method: str | type) -> str:
    return method if isinstance(method, str) else OWN_METHOD + method.__name__.lower()


Method = Annotated[str | type, PlainValidator(_method), PlainSerializer(_method_name)]


def _refusal(error: ValidationError, what: str) -> HSBError:
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ")
    return HSBError(f"{what} cannot be {first['input']!r}: {reason[0].lower()}{reason[1:]}.")


def coerce(value: Any, annotation: Any, what: str) -> Any:
    """`value` as the annotated type, or an error that names `what`."""
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        raise _refusal(error, what) from None


class Settings(BaseModel):
    """Frozen, checked settings. A run's key leaves out those at their default, so a default must never change."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @classmethod
    def checked(cls, *layers: Mapping[str, Any] | None) -> Self:
        """Merge `layers`, of which later ones win, and refuse a bad name or value."""
        values: dict[str, Any] = {}
        for layer in layers:
            values |= coerce(layer or {}, dict[str, Any], "Overrides")
        for name in values:
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as error:
            raise _refusal(error, f"Setting {error.errors()[0]['loc'][0]!r}") from None

    def changed_from(self, base: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that differ from `base`, or from their default where `base` is silent."""
        fields = type(self).model_fields
        return {k: v for k, v in self.model_dump().items() if v != base.get(k, fields[k].default)}


class Recipe(Settings):
    """How an image set is built and a model trained on it. The defaults are Du's protocol."""

    data: Literal["sample", "full"] = Field("full", description="The embedded sample, or the full MNIST and CIFAR-10")
    train_per_class: Count | Literal["all"] = Field(5000, description="Training examples a leaf, or `all`")
    test_per_cell: Count | Literal["all"] = Field(1000, description="Test examples a class combination, or `all`")
    leak: Share = Field(0.0, description="Share of training examples given another coarse path")
    validation: Annotated[Share, Field(lt=1)] = Field(0.0, description="Share of training images held out")
    severity: Annotated[Count, Field(le=5)] = Field(3, description="Strength of the corruptions, 1 to 5")
    layout: Literal["channels", "stacked", "square"] = Field(
        "channels", description="Levels as `channels`, `stacked` top to bottom, or in a `square` grid"
    )
    image_size: Annotated[Count, Field(ge=8)] = Field(32, description="Side of each level's image, in pixels")
    width: Count | None = Field(None, description="Base width of the ResNet (64), or width of the MLP (1,024)")
    epochs: Count = Field(150, description="Epochs; the rate drops tenfold after a third and two thirds")
    batch_size: Annotated[Count, Field(ge=2)] = Field(128, description="Examples a step")
    lr: Positive = Field(0.1, description="Initial learning rate")
    momentum: Annotated[Share, Field(lt=1)] = Field(0.9, description="SGD's momentum, or AdamW's β₁")
    weight_decay: NonNegative = Field(5e-4, description="Weight decay")
    precision: Precision = Field("auto", description="`fp32`, `bf16`, or `auto`: bf16 where the hardware has it")
    method: Method = Field("erm", description="`erm`, `reweight`, `groupdro`, `jtt`, `spectral`, `mixup`, or a class")
    strength: Positive | None = Field(None, description="The method's one knob")
    first_epochs: Count | None = Field(None, description="Epochs of the first run of `jtt` (1)")
    optimizer: Literal["sgd", "adamw"] = Field("sgd", description="`sgd` or `adamw`")
    augment: Literal["none", "crop", "crop-flip"] = Field("none", description="`none`, `crop` or `crop-flip`")
    select: Literal["last", "worst-group"] = Field(
        "last", description="Keep the `last` epoch, or the one with the best `worst-group` validation accuracy"
    )
    freeze: bool = Field(False, description="Train only a pretrained network's new last layer")


PROFILES: dict[str, dict[str, Any]] = {
    "quick": {"data": "sample", "train_per_class": 400, "test_per_cell": 100, "epochs": 18},
    "standard": {"epochs": 15},
    "paper": {},
}
WIDTHS = {
    "resnet18": {"quick": 8, "standard": 16, "paper": 64},
    "resnet18-imagenet-stem": {"quick": 8, "standard": 16, "paper": 64},
    "mlp": {"quick": 256, "standard": 512, "paper": 1024},
}


def hub_name(model: object) -> str | None:
    """The OWNER/NAME of a model given as `hf:OWNER/NAME`."""
    return model.removeprefix("hf:") if isinstance(model, str) and model.startswith("hf:") else None


def check_model(model: object) -> str:
    """A built-in model's name, or `hf:OWNER/NAME`."""
    prefix, colon, name = (part.strip() for part in str(model).partition(":"))
    if (prefix.lower(), colon) != ("hf", ":"):
        return choose("model", model, WIDTHS)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name):
        raise HSBError(f"Model {model!r} is no Hugging Face name: write hf:OWNER/NAME, as in hf:facebook/dinov2-small.")
    return f"hf:{name}"


def check_device(device: object) -> str:
    name = str(device).strip().lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise unknown("device", device, ["auto", "cpu", "cuda", "cuda:1", "mps"])
    return name


def stream(seed: int, *purpose: object) -> np.random.Generator:
    """The random stream of one seed for one purpose, independent of every other purpose."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in purpose)])
