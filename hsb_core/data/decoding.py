"""Turns a user's image file, array or tensor into a grey or RGB picture of 8 bits."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, 64 << 20)  # colour profiles count as text

TURNS = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")
UPRIGHT = {orientation: Image.Transpose[turn] for orientation, turn in enumerate(TURNS, start=2)}  # by EXIF's number
DEEP = 65535

Pixels = Image.Image | np.ndarray  # a picture of 8 bits, or HWC values of 16 bits that have no scale yet


def _low_bytes(path: Path) -> Image.Image:
    """Pillow keeps one byte of each 16-bit colour value. Told that the byte order is the other, it keeps the other."""
    with Image.open(path) as file:
        for k, tile in enumerate(file.tile):
            mode, *rest = [tile.args] if isinstance(tile.args, str) else tile.args or ()
            file.tile[k] = tile._replace(args=(mode[:-1] + ("L" if mode.endswith("B") else "B"), *rest))
        file.load()
        return file


def _read(path: Path, side: int) -> list[Image.Image]:
    """An upright picture, or the high and the low bytes of one. A large JPEG decodes at down to twice `side`."""
    with Image.open(path) as file:
        deep_colour = any(re.search(r"RGBA?;16[BLN]", str(tile.args)) for tile in getattr(file, "tile", [])[:1])
        file.draft(None, (2 * side, 2 * side))
        file.load()
        turn = UPRIGHT.get(file.getexif().get(ExifTags.Base.Orientation, 1))
    planes = [file, _low_bytes(path)] if deep_colour else [file]
    return [plane if turn is None else plane.transpose(turn) for plane in planes]


def _from_array(image: Any) -> Pixels:
    array = np.asarray(image.detach().cpu() if hasattr(image, "detach") else image)
    if array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]:
        array = array.transpose(1, 2, 0)
    if array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
        raise ValueError(f"its shape is {array.shape}, not HW, HWC or CHW with up to 4 channels")
    if (array.dtype.kind, array.itemsize) == ("u", 2):
        return np.atleast_3d(array)
    if array.dtype != np.uint8:
        top = 1 if array.dtype.kind in "fb" else 255
        if not (array.min() >= 0 and array.max() <= top + 1e-5):
            raise ValueError(f"{array.dtype} pixels must lie in 0 to {top}, not {array.min()} to {array.max()}")
        array = np.rint(array * (255 / top)).astype(np.uint8)
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def pixels(image: Any, side: int) -> Pixels:
    """The pixels of a file, a PIL image, an array or a tensor, for use at `side` pixels or fewer."""
    image, *low = _read(image, side) if isinstance(image, Path) else [image]
    if not isinstance(image, Image.Image) or image.mode == "F":
        return _from_array(image)
    if not low and not image.mode.startswith("I"):
        return image
    values = np.atleast_3d(np.asarray(image).astype(int) * 256 + np.asarray(low[0]) if low else np.asarray(image))
    if not (values.min() >= 0 and values.max() <= DEEP):
        raise ValueError(f"its pixels must lie in 0 to {DEEP}, not {values.min()} to {values.max()}")
    if "transparency" in image.info:
        values = np.dstack([values, DEEP * (values != image.info["transparency"]).any(2)])
    return values.astype(np.uint16)


def visible(values: np.ndarray) -> np.ndarray:
    """The colour values of the pixels that are not wholly transparent."""
    return values if values.shape[2] % 2 else values[values[..., -1] > 0][:, :-1]


def as_picture(image: Pixels, white: int = DEEP) -> Image.Image:
    """A grey or RGB picture, with 16-bit values scaled by `white`. Transparent parts turn white."""
    if isinstance(image, np.ndarray):
        scales = np.full(image.shape[2], white)
        scales[-1] = white if len(scales) % 2 else max(white, image[..., -1].max())  # opacity has its own range
        return as_picture(_from_array(np.minimum(image / scales, 1)))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)
