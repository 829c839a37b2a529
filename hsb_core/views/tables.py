"""Tables for pages and for CSV files. Users' text stays text in both."""

import html
import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hsb_core.writing import PathLike, replacing

NO_MATHS = "mathjax_ignore tex2jax_ignore"


def paragraph(text: str, style: str = "hsb-text") -> str:
    return f'<p class="{style} {NO_MATHS}">{html.escape(text)}</p>'


def _inert(value: Any) -> Any:
    """Mark text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value) and not re.fullmatch(r"[+-][\d.]+", value)
    return f"'{value}" if risky else value


def with_index_as_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table if table.index.names == [None] and table.index.dtype.kind == "i" else table.reset_index()


def csv_text(table: pd.DataFrame) -> str:
    return with_index_as_columns(table).map(_inert).rename(columns=_inert).to_csv(index=False)


def to_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table as CSV. Text that starts with =, +, - or @ gets a leading apostrophe, so it stays text."""
    with replacing(path) as file:
        file.write(csv_text(table).encode())


@dataclass(frozen=True, repr=False)
class Table:
    """A table with its caption, as a notebook shows it."""

    frame: pd.DataFrame
    caption: str

    def __repr__(self) -> str:
        return f"{self.frame.to_string(index=False, na_rep='', float_format='{:.2f}'.format)}\n{self.caption}"

    @property
    def numbers(self) -> pd.DataFrame:
        """What its CSV holds: the caption goes with every row."""
        return self.frame.assign(note=self.caption)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/csv": csv_text(self.numbers)}

    def framed(self, table: str) -> str:
        table, caption = table.replace(" ± ", "&nbsp;±&nbsp;"), self.caption and paragraph(self.caption, "hsb-note")
        return f'<div class="hsb-table {NO_MATHS}">{table}</div>{caption}'

    def _repr_html_(self) -> str:
        table = self.frame.to_html(index=False, na_rep="", float_format="{:.2f}".format, border=0, justify="left")
        return self.framed(table.replace('class="dataframe"', 'class="table"', 1))


def summary_cells(summary: pd.DataFrame, digits: int = 1) -> pd.DataFrame:
    """A sweep's summary for reading: what was run, then each metric as "mean ± sd"."""
    keys = summary.iloc[:, : summary.columns.get_loc("runs") + 1]
    shown = keys.map(lambda value: "" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else value)
    number = f"{{:z.{digits}f}}"
    for name in (column.removesuffix("_mean") for column in summary if column.endswith("_mean")):
        means, spreads = summary[f"{name}_mean"], summary[f"{name}_std"]
        shown[name] = means.map(number.format).where(means.notna(), "")
        shown[name] += spreads.map(f" ± {number}".format).where(spreads.notna(), "")
    return shown


def without_empty_columns(cells: pd.DataFrame) -> pd.DataFrame:
    return cells.loc[:, (cells != "").any()]


def summary_text(summary: pd.DataFrame) -> str:
    """A sweep's summary for the terminal, with images and slabs apart."""
    parts = summary_cells(summary).groupby(summary.iloc[:, 0].isna())
    return "\n\n".join(without_empty_columns(part).to_string(index=False) for _, part in parts)
