"""A user's own transform functions as a level."""

import copy
import inspect
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

import numpy as np

from hsb_core.data.decoding import as_picture, pixels
from hsb_core.data.levels import Streams, Transform, digest, from_picture
from hsb_core.errors import HSBError
from hsb_core.names import as_text
from hsb_core.settings import Recipe, stream


def _takes_rng(function: Callable[..., Any]) -> bool:
    with suppress(ValueError):  # some built-in functions have no signature
        return "rng" in inspect.signature(function).parameters
    return False


@contextmanager
def _global_generators() -> Iterator[Callable[[int], None]]:
    """Yields a way to seed the generators that a function may use unasked, and puts them back afterwards."""
    generators: list[tuple[Any, Any, Any]] = [
        (random.seed, random.getstate, random.setstate),
        (np.random.seed, np.random.get_state, np.random.set_state),
    ]
    if torch := sys.modules.get("torch"):
        generators.append((torch.default_generator.manual_seed, torch.get_rng_state, torch.set_rng_state))

    def seed_all(value: int) -> None:
        for seed, *_ in generators:
            seed(value)

    with ExitStack() as restore:
        for _, get_state, set_state in generators:
            restore.callback(set_state, get_state())
        yield seed_all


class UserTransform(Transform):
    own = True

    def __init__(self, name: str, functions: Mapping[Any, Callable[..., Any]]) -> None:
        self._functions = {as_text(label): function for label, function in functions.items()}
        if not functions or not all(map(callable, functions.values())):
            raise HSBError(f"The transform level {name!r} must map each class name to a function of an image.")
        if len(self._functions) < len(functions):
            raise HSBError(f"Two classes of {name!r} have the same name: give each its own.")
        super().__init__(name, list(self._functions))

    def _outputs(self, name: str, images: np.ndarray, rngs: list[np.random.Generator]) -> list[np.ndarray]:
        function, size, outputs = self._functions[name], images.shape[-1], []
        takes_rng = _takes_rng(function)
        with _global_generators() as seed:
            for image, rng in zip(images, rngs, strict=True):
                seed(int(rng.integers(2**32)))
                output = function(image.transpose(1, 2, 0).copy(), **{"rng": rng} if takes_rng else {})
                try:
                    outputs.append(from_picture(as_picture(pixels(output, size)), size))
                except (ValueError, TypeError) as error:
                    raise HSBError(f"Transform {name!r} must return an image ({error}).") from None
        return outputs

    def tried_on(self, images: np.ndarray, classes: Sequence[str]) -> Self:
        """A copy that knows, from some real images, what its functions do and whether they add colour."""
        tried = copy.copy(self)
        outputs = [x for name in classes for x in self._outputs(name, images, stream(0).spawn(len(images)))]
        tried.channels = max(map(len, outputs))
        tried.fingerprint = digest(*(output.tobytes() for output in outputs))
        return tried

    def apply(self, name: str, images: np.ndarray, streams: Streams, recipe: Recipe) -> np.ndarray:
        outputs, shape = (
            self._outputs(name, images, streams()),
            (max(self.channels, images.shape[1]), *images.shape[2:]),
        )
        if max(map(len, outputs)) > shape[0]:
            raise HSBError(f"Transform {name!r} gives colour for only some images: make it return RGB for all.")
        return np.stack([np.broadcast_to(output, shape) for output in outputs])


def from_functions(functions: Mapping[Any, Callable[..., Any]], *, name: str = "transform") -> UserTransform:
    """A level whose classes are changes to the last level's image.

    Each function takes a uint8 HWC array and returns an array or a PIL image. One that has a parameter `rng` gets
    a seeded `numpy.random.Generator`.
    """
    return UserTransform(name, functions)
