"""Slab data (Shah et al., 2020; Gong and Fu, 2023): one simple, noisy column and many complex, clean ones."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from hsb_core.errors import HSBError, require_memory
from hsb_core.names import choose
from hsb_core.settings import Count, NonNegative, Positive, Seed, Settings, Share, coerce, stream

Slabs = Annotated[Count, Field(ge=2)]
Centres = Annotated[tuple[float, ...], BeforeValidator(lambda v: v.split() if isinstance(v, str) else v)]

DATASETS: dict[str, dict[str, Any]] = {
    "lms5": {},
    "lms7": {"slabs": 7},
    "ms57": {"simple_slabs": 5, "slabs": 7},
}


@dataclass(frozen=True, eq=False)
class Feature:
    """One column: slabs of one length that alternate between the labels."""

    centres: np.ndarray
    length: float
    labels: np.ndarray  # of each slab
    probabilities: np.ndarray  # of each slab, given its label
    noise: float

    @property
    def gaps(self) -> np.ndarray:
        """[gap, (start, end)]"""
        return np.column_stack([self.centres[:-1] + self.length / 2, self.centres[1:] - self.length / 2])

    def variance(self, label: int) -> float:
        """Of the slabs of one label, without the noise."""
        centres, p = self.centres[self.labels == label], self.probabilities[self.labels == label]
        return float(p @ (centres - p @ centres) ** 2 + self.length**2 / 12)

    def sample(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        x = self.length * (rng.random(len(y)) - 0.5)
        for label in (-1, 1):
            rows, slabs = y == label, self.labels == label
            x[rows] += rng.choice(self.centres[slabs], rows.sum(), p=self.probabilities[slabs])
        if self.noise:
            rows, widths = rng.random(len(y)) < self.noise, np.diff(self.gaps)[:, 0]
            x[rows] = rng.uniform(*rng.choice(self.gaps, rows.sum(), p=widths / widths.sum()).T)
        return x


def _spread(n: int, side: float | None) -> np.ndarray:
    """The probabilities of one label's n slabs, when the outermost two share `side`."""
    if n <= 2 or side is None:
        return np.full(n, 1 / n)
    return np.array([side / 2, *[(1 - side) / (n - 2)] * (n - 2), side / 2])


def default_sides(slabs: int) -> tuple[float | None, float | None]:
    """(P⁺, P⁻) that give evenly spaced slabs equal class variances; None is uniform. 1/4 for 5; 1/8 and 1/2 for 7."""
    if slabs % 2 == 0 or slabs < 5:
        return None, None
    squares, p_minus = (np.arange(slabs) - slabs // 2) ** 2, 0.5 if slabs == 7 else None
    inner = squares[2:-2:2].mean()
    return float((_spread(slabs // 2, p_minus) @ squares[1::2] - inner) / (squares[0] - inner)), p_minus


class SlabSettings(Settings):
    """What a slab dataset looks like. The defaults are `lms5`."""

    n: Count = Field(50_000, description="Training rows")
    d: Annotated[Count, Field(ge=2)] = Field(50, description="Columns; the first is the simple one")
    simple_slabs: Slabs = Field(2, description="Slabs of the simple column")
    slabs: Slabs = Field(5, description="Slabs of each complex column")
    half_width: Positive = Field(1.0, description="w: slabs lie on [−w, w]")
    margin: NonNegative = Field(0.1, description="γ: neighbouring slabs are 2γ apart")
    p_plus: Share | None = Field(None, description="P⁺ of the complex columns; by default, equal class variances")
    p_minus: Share | None = Field(None, description="P⁻ of the complex columns")
    noise: Share = Field(0.1, description="ζ: share of rows whose simple value lies in a gap")
    centres: Centres | None = Field(None, description="Centres of the complex columns' slabs, instead of even spacing")
    slab_length: Positive | None = Field(None, description="Length of those slabs")
    rotate: bool = Field(True, description="Multiply the data by a random orthogonal matrix")

    def _even(self, slabs: int) -> tuple[np.ndarray, float]:
        length = (2 * self.half_width - 2 * self.margin * (slabs - 1)) / slabs
        if length <= 1e-12:
            raise HSBError(
                f"A margin of {self.margin:g} leaves no room for {slabs} slabs: keep margin below "
                f"{self.half_width / (slabs - 1):g}, or raise half_width."
            )
        return np.linspace(length / 2 - self.half_width, self.half_width - length / 2, slabs), length

    def _placed(self) -> tuple[np.ndarray, float]:
        if self.centres is None and self.slab_length is None:
            return self._even(self.slabs)
        if self.centres is None or self.slab_length is None or len(self.centres) != self.slabs:
            raise HSBError(f"Explicit slabs need slab_length and {self.slabs} centres, one for each of `slabs`.")
        if np.diff(self.centres).min() < self.slab_length:
            raise HSBError("These centres make slabs overlap: list them in order, at least slab_length apart.")
        return np.array(self.centres), self.slab_length

    def features(self) -> tuple[Feature, Feature]:
        """The simple and the complex feature. Impossible geometry is refused here."""
        if self.noise and not self.margin:
            raise HSBError("Noise lies in the gaps, and a margin of 0 leaves none: raise margin or set noise to 0.")
        for name, count in (("p_plus", (self.slabs + 1) // 2), ("p_minus", self.slabs // 2)):
            if count <= 2 and getattr(self, name) is not None:
                raise HSBError(
                    f"With {self.slabs} slabs that label has no inner slab, so {name} has no effect: drop it."
                )
        return (
            _feature(*self._even(self.simple_slabs), None, None, self.noise),
            _feature(*self._placed(), self.p_plus, self.p_minus, 0.0),
        )


def _feature(centres: np.ndarray, length: float, p_plus: float | None, p_minus: float | None, noise: float) -> Feature:
    slabs = len(centres)
    labels = np.array([-1, 1]) if slabs == 2 else 1 - 2 * (np.arange(slabs) % 2)  # a linear feature rises with y
    probabilities = np.empty(slabs)
    for label, side, default in zip((1, -1), (p_plus, p_minus), default_sides(slabs), strict=True):
        probabilities[labels == label] = _spread(int((labels == label).sum()), default if side is None else side)
    return Feature(centres, length, labels, probabilities, noise)


@dataclass(frozen=True, eq=False)
class SlabData:
    x: np.ndarray  #: float32 [row, column], what a model sees: `raw @ rotation`
    y: np.ndarray  #: −1 or +1
    raw: np.ndarray  #: before the rotation; column 0 is the simple one
    rotation: np.ndarray


def require_room(n: int, d: int) -> None:
    require_memory(16 * (n + 2 * d) * d, f"A slab dataset of {n:,} rows and {d:,} columns", "lower n or d")


def draw(settings: SlabSettings, n: int, seed: int, split: str) -> SlabData:
    """`n` rows. The splits of one seed are independent, and share the rotation."""
    d, (simple, complex_) = settings.d, settings.features()
    require_room(n, d)
    y = stream(seed, "slabs", split).choice([-1, 1], n)
    raw = np.empty((d, n), np.float32).T
    for column in range(d):
        raw[:, column] = (complex_ if column else simple).sample(y, stream(seed, "slabs", split, column))
    rotation = np.eye(d, dtype=np.float32)
    if settings.rotate:
        q, r = np.linalg.qr(stream(seed, "rotation").standard_normal((d, d)))
        rotation = (q * np.sign(r.diagonal())).astype(np.float32)
    return SlabData(raw @ rotation, y, raw, rotation)


def generate(
    dataset: str = "lms5", n: int = 50_000, d: int = 50, seed: int = 0, *, split: str = "train", **settings: Any
) -> SlabData:
    """Draw `lms5`, `lms7` or `ms57`, with any data settings changed (`slabs`, `margin`, `rotate`, ...)."""
    checked = SlabSettings.checked(DATASETS[choose("slab dataset", dataset, DATASETS)], settings, {"n": n, "d": d})
    split = choose("split", split, ("train", "validation"))
    return draw(checked, checked.n, coerce(seed, Seed, "The seed"), split)
