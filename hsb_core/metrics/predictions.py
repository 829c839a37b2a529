"""Takes the named columns of a table of predictions, from a DataFrame or from a CSV file as people save it."""

import csv
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path

import pandas as pd

from hsb_core.errors import HSBError
from hsb_core.names import as_text, match, plain, unknown
from hsb_core.writing import PathLike

SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines: titles and comments may come first


def _positions(header: Iterable[object], wanted: Sequence[str]) -> list[int]:
    names, positions = [as_text(name) for name in header], []
    for name in wanted:
        found = match(name, dict.fromkeys(names))
        if found is None:
            raise unknown("column", name, filter(None, names))
        if names.count(found) > 1:
            raise HSBError(f"The table has {names.count(found)} columns named {found!r}: rename or remove all but one.")
        if names.index(found) in positions:
            raise HSBError(f"Column {found!r} is given twice: the label, the prediction and each cue need their own.")
        positions.append(names.index(found))
    return positions


def _header(lines: list[str], wanted: Sequence[str]) -> tuple[int, str]:
    """The line and the separator that give the most of the wanted names, or else the most fields."""
    names = set(map(plain, wanted))

    def fit(candidate: tuple[int, str]) -> tuple[int, int]:
        fields = next(csv.reader([lines[candidate[0]]], delimiter=candidate[1], skipinitialspace=True))
        return len(names.intersection(map(plain, fields))), sum(map(bool, fields))

    return max(itertools.product(range(len(lines)), SEPARATORS), key=fit)


def _rows(lines: Iterator[str], wanted: Sequence[str], path: PathLike) -> pd.DataFrame:
    head = list(itertools.islice(lines, HEADER_WITHIN))
    if not "".join(head).strip():
        raise HSBError(f"{path} is empty: it needs a header, and a row for each example.")
    above, separator = _header(head, wanted)
    reader = csv.reader(itertools.chain(head[above:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    rows, numbers = [], []
    try:
        header = next(reader)
        pick, width = itemgetter(*_positions(header, wanted)), len(header)
        for row in reader:
            if len(row) < width and not "".join(row).strip():
                continue
            if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
                raise csv.Error(f"{len(row)} values under a header of {width}")
            if row != header:  # files that were joined end to end repeat it
                rows.append(pick(row))
                numbers.append(above + reader.line_num)
    except csv.Error as error:
        raise HSBError(
            f"Cannot read line {above + reader.line_num} of {path} ({error}): give each row one value for each column, "
            f"with a pair of quotes around any value that holds {separator!r}."
        ) from None
    return pd.DataFrame(rows, pd.Index(numbers, name="line"), wanted, dtype=object)


def read_columns(table: pd.DataFrame | PathLike, wanted: Sequence[str]) -> pd.DataFrame:
    """The `wanted` columns, under those names. The index, and its name, say where a user finds each row."""
    if isinstance(table, pd.DataFrame):
        return (
            table.iloc[:, _positions(table.columns, wanted)]
            .set_axis(wanted, axis=1)
            .rename_axis(["row"] * table.index.nlevels)
        )
    if not isinstance(table, str | os.PathLike):
        raise HSBError(f"Cannot audit a {type(table).__name__}: pass a DataFrame, or the path of a CSV file.")
    try:
        with Path(table).expanduser().open(encoding="utf-8-sig", newline="") as file:
            return _rows(file, wanted, table)
    except OSError as error:
        raise HSBError(f"Cannot read {table} ({error.strerror}): give the path of a CSV file.") from None
    except UnicodeDecodeError:
        raise HSBError(f'{table} is not text in UTF-8: save it as "CSV UTF-8".') from None
