"""A sweep's results as a table for a paper."""

import re
from collections.abc import Sequence

import pandas as pd

from hsb_core.names import unknown
from hsb_core.settings import Seed, coerce
from hsb_core.sweeps.table import summarize
from hsb_core.views.tables import summary_cells, without_empty_columns
from hsb_core.writing import PathLike, replacing

# pandas' own escaping misses some: < > and | print as other signs, and a row's first [ or * joins the \\ before it.
ESCAPES = str.maketrans(
    {sign: rf"\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*`"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def _escaped(value: object) -> str:
    text = " ".join(str(value).split()).translate(ESCAPES)
    return re.sub(r"-(?=-)", "-{}", text)  # two hyphens would make a dash


def to_latex(
    table: pd.DataFrame | PathLike,
    path: PathLike | None = None,
    *,
    metrics: str | Sequence[str] | None = None,
    digits: int = 1,
) -> str:
    """A sweep's table or its summary, or the CSV of either, as a booktabs table of mean ± sd over seeds."""
    rows = table if isinstance(table, pd.DataFrame) else pd.read_csv(table, keep_default_na=False, na_values=[""])
    cells = summary_cells(rows if "runs" in rows else summarize(rows), coerce(digits, Seed, "digits"))
    first = cells.columns.get_loc("runs") + 1
    known = list(cells.columns[first:])
    chosen = known if metrics is None else [metrics] if isinstance(metrics, str) else list(metrics)
    for name in chosen:
        if name not in known:
            raise unknown("metric", name, known)
    names, numbers = (without_empty_columns(part).map(_escaped) for part in (cells.iloc[:, :first], cells[chosen]))
    shown = pd.concat([names, numbers.replace("^-", "$-$", regex=True)], axis=1).rename(columns=_escaped)
    text = shown.to_latex(index=False, column_format="l" * names.shape[1] + "r" * numbers.shape[1])
    if path is not None:
        with replacing(path) as file:
            file.write(text.encode())
    return text
