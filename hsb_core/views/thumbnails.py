"""Example images, for plots and widgets. They come from the embedded sample, so no download is needed."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from hsb_core.data.builder import Builder
from hsb_core.data.imageset import ImageSet
from hsb_core.data.levels import to_picture
from hsb_core.runs.images import ImageSpec

SHEET_COLUMNS = 32
LOSSLESS_TILES = 250  # a larger sheet is compressed, to keep pages small


def monitor_set(spec: ImageSpec) -> ImageSet:
    """The sample begins with the same test images as the full datasets."""
    return Builder(spec.coupling, spec.recipe.model_copy(update={"data": "sample"}), spec.seed).monitor()


def first_of_each_label(examples: ImageSet, count: int) -> ImageSet:
    """`count` examples of each label, label by label."""
    labels = range(len(examples.coupling.labels))
    return examples.subset(np.concatenate([np.resize(np.flatnonzero(examples.labels == k), count) for k in labels]))


def rgb_tiles(examples: ImageSet) -> np.ndarray:
    """[example, source, H, W, 3]"""
    tiles = [np.broadcast_to(t, (len(t), 3, *t.shape[2:])) for t in examples.tiles().values()]
    return np.stack(tiles, 1).transpose(0, 1, 3, 4, 2)


class Sheet:
    """Collects images into one picture, each distinct image once."""

    def __init__(self) -> None:
        self.tiles: dict[bytes, tuple[int, np.ndarray]] = {}

    def add(self, examples: ImageSet) -> list[list[int]]:
        """For each example, the numbers of its sources' tiles."""
        sources = zip(*examples.tiles().values(), strict=True)
        return [[self.tiles.setdefault(t.tobytes(), (len(self.tiles), t))[0] for t in tiles] for tiles in sources]

    def export(self) -> dict[str, Any] | None:
        if not self.tiles:
            return None
        size, rows = min(64, next(iter(self.tiles.values()))[1].shape[-1]), -(-len(self.tiles) // SHEET_COLUMNS)
        sheet, buffer = Image.new("RGB", (SHEET_COLUMNS * size, rows * size)), io.BytesIO()
        for number, tile in self.tiles.values():
            row, column = divmod(number, SHEET_COLUMNS)
            sheet.paste(to_picture(tile).resize((size, size)), (column * size, row * size))
        lossless = len(self.tiles) <= LOSSLESS_TILES
        sheet.save(buffer, "webp", lossless=lossless, quality=10 if lossless else 88, method=1)
        url = f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        return {"url": url, "columns": SHEET_COLUMNS, "rows": rows}
