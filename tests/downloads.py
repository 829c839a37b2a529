"""What a widget's buttons save. `within` is a page, or one widget on it."""

import numpy as np
import pandas as pd
from PIL import Image


def _download(within, kind):
    with getattr(within, "page", within).expect_download() as download:
        within.locator(".hsb-tools").get_by_text(kind).click()
    return download.value.path()


def saved_table(within):
    return pd.read_csv(_download(within, "CSV"))


def saved_picture(within):
    return np.asarray(Image.open(_download(within, "PNG")).convert("RGB"))


def blue(picture):
    """The number of clearly blue pixels."""
    return int((picture[..., 2].astype(int) - picture[..., 0] > 100).sum())
