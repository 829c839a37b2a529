"""A user's own transform functions as a level."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from hsb_core.data.levels import Streams, Transform, code_of, digest, from_picture
from hsb_core.data.own import as_picture
from hsb_core.errors import HSBError
from hsb_core.spec import Recipe


class OwnTransform(Transform):
    own = True

    def __init__(self, name: str, functions: Mapping[Any, Callable[..., Any]]) -> None:
        self._functions = {str(label): function for label, function in functions.items()}
        if not functions or not all(map(callable, functions.values())):
            raise HSBError(f"The transform level {name!r} must map each class name to a function of an image.")
        super().__init__(name, list(self._functions))

    def read(self, classes: Sequence[str], size: int) -> Self:
        held = copy.copy(self)
        held.fingerprint = digest(*(code_of(self._functions[name]) for name in classes))
        return held

    def apply(self, name: str, images: np.ndarray, streams: Streams, recipe: Recipe) -> np.ndarray:
        function = self._functions[name]
        is_random = inspect.isfunction(function) and "rng" in inspect.signature(function).parameters
        options = [{"rng": rng} for rng in streams()] if is_random else [{}] * len(images)
        changed = np.empty_like(images)
        for index, (image, option) in enumerate(zip(images, options, strict=True)):
            output = function(image.transpose(1, 2, 0).copy(), **option)
            try:
                changed[index] = from_picture(as_picture(output), recipe.image_size)
            except (ValueError, TypeError) as error:
                raise HSBError(
                    f"Transform {name!r} must return an image with no more channels than it got ({error})."
                ) from None
        return changed


def from_functions(functions: Mapping[Any, Callable[..., Any]], *, name: str = "transform") -> OwnTransform:
    """A level whose classes are changes to the last level's image.

    Each function takes a uint8 HWC array and returns an array or a PIL image. One that has a parameter `rng` gets
    a seeded `numpy.random.Generator`.
    """
    return OwnTransform(name, functions)
