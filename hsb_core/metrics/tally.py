"""Sorts the values of a table of predictions into classes, and counts the combinations that occur."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from hsb_core.errors import HSBError
from hsb_core.names import as_text, plain

BLANK = "(blank)"
FEW = 20  # values: so few are never taken for ids, nor one of them for a total
NUMBER = re.compile(r"[+-]?\d{1,30}((\.|,(?!000$))\d{1,30})?(e[+-]?\d\d?)?", re.IGNORECASE)  # 1,000 is not 1


def numbered(keys: np.ndarray) -> np.ndarray:
    """For each row of integers, its number among the distinct rows in rising order."""
    numbers = np.zeros(len(keys), int)
    for column in keys.T:
        numbers = pd.factorize(numbers * (int(column.max(initial=0)) + 1) + column, sort=True)[0]
    return numbers


def representatives(numbers: np.ndarray) -> np.ndarray:
    """For each of the numbers that `numbered` gives, a row that has it."""
    rows = np.empty(numbers.max(initial=-1) + 1, int)
    rows[numbers] = np.arange(len(numbers))
    return rows


@dataclass(frozen=True)
class Tally:
    """The entries of a count tensor that are not zero, so that a thousand classes cost no more than their rows."""

    names: tuple[tuple[str, ...], ...]  # along each axis: the cues, the label and the prediction
    entries: np.ndarray  # [entry, axis]
    counts: np.ndarray  # [entry]

    def dense(self, axes: Sequence[int], values: np.ndarray) -> np.ndarray:
        """One value for each entry, summed into a tensor with these axes."""
        tensor = np.zeros([len(self.names[axis]) for axis in axes], values.dtype)
        np.add.at(tensor, tuple(self.entries[:, axes].T), values)
        return tensor


def some(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    quoted = list(map(repr, names))
    return ", ".join(quoted[:4]) + (f" and {len(quoted) - 4:,} more" if len(quoted) > 4 else "")


def _number(text: str) -> Decimal | None:
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    return Decimal(text.replace(",", ".")) if NUMBER.fullmatch(text) else None


def _is_fraction(text: str) -> bool:
    return (number := _number(text)) is not None and number != int(number)


def spelling(value: object) -> str:
    """A value as a class's name. A whole number has one spelling, however it was written."""
    text = re.sub(r"[\x00-\x1f]", " ", as_text(value)).strip()
    return text if (number := _number(text)) is None or _is_fraction(text) else str(int(number))


def identity(name: str, exact: bool) -> str:
    """What all the spellings of one class share."""
    if exact:
        return name
    loose = plain(re.sub(r"(?<=\w)\.$", "", unicodedata.normalize("NFKC", name)))
    return {"true": "1", "false": "0"}.get(loose, loose)


def _natural(name: str) -> tuple[bool, Decimal, str, str]:
    number = _number(name)
    return number is None, number or Decimal(), name.casefold(), name


def _spelled(rows: pd.DataFrame) -> pd.DataFrame:
    """The same table with categories of text, where a missing value is "". A column of ids is refused at once."""
    try:
        factors = {column: pd.factorize(rows[column]) for column in rows}
    except TypeError:
        raise HSBError("The table holds lists or arrays: give one class in each place, such as the argmax.") from None
    labels, spelled = len(factors[rows.columns[-2]][1]), {}
    for column, (codes, values) in factors.items():
        if len(values) > max(FEW, len(rows) / 2, 2 * labels):
            remedy = "give classes, not scores" if column == rows.columns[-1] else "leave out ids, and bin measurements"
            raise HSBError(f"Column {column!r} has {len(values):,} different values in {len(rows):,} rows: {remedy}.")
        texts = pd.Categorical([*map(spelling, values.tolist()), ""])  # a missing value has the code -1
        spelled[column] = texts[codes]
    return pd.DataFrame(spelled, rows.index)


def _complete(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that are empty. Any other needs its label and its cues."""
    blank = rows == ""
    used = ~blank.all(axis=1).to_numpy()
    if not used.any():
        raise HSBError("The table has no rows: it needs one for each example.")
    for column in rows.columns[:-1]:
        if len(gaps := rows.index[blank[column].to_numpy() & used]):
            where = rows.index.names[0]
            hint = " (pandas reads NA and None as blanks, unless keep_default_na=False)" * (where == "row")
            raise HSBError(
                f"Column {column!r} is blank in {where} {gaps[0]}{f' and {len(gaps) - 1:,} more' * (len(gaps) > 1)}: "
                f"fill in a class, such as 'unknown', or remove such rows{hint}."
            )
    return rows[used]


def _check_ends(rows: pd.DataFrame) -> None:
    """Refuse a row of units or totals: one at either end that shares no value with any other, where labels repeat."""
    if len(rows) > FEW and (rows.iloc[:, -2].value_counts() == 1).sum() <= 2:
        for end in (0, -1):
            if all((values == values.iloc[end]).sum() == 1 for _, values in rows.items()):
                raise HSBError(
                    f"{rows.index.names[0].capitalize()} {rows.index[end]} ({some(rows.iloc[end])}) looks like "
                    "units or totals: remove it, or move it among the other rows if it is an example."
                )


def _classes(column: pd.Series, known: dict[str, str], exact: bool) -> tuple[dict[str, str], list[str]]:
    """The class of each spelling in a column, and a note if any were joined. Classes in `known` keep their names."""
    sizes, variants = column.value_counts(), dict[str, list[str]]()
    for text in sizes[sizes > 0].sort_index().sort_values(ascending=False, kind="stable").index:
        variants.setdefault(identity(text, exact), []).append(text)
    classes = {text: known.get(key, texts[0] or BLANK) for key, texts in variants.items() for text in texts}
    joined = [" = ".join(texts) for texts in variants.values() if len(texts) > 1]
    note = f"In {column.name!r}, spellings were joined: {some(joined)}. The option exact keeps them apart."
    return classes, [note] * bool(joined)


def _check_answers(column: str, labels: Sequence[str], answers: set[str]) -> None:
    others = sorted(answers - {*labels, BLANK}, key=_natural)
    if (fractions := list(filter(_is_fraction, others))) and not any(map(_is_fraction, labels)):
        raise HSBError(
            f"Column {column!r} holds numbers that are no labels ({some(fractions)}): give classes, not scores."
        )
    if answers.isdisjoint(labels):
        raise HSBError(
            f"No value of {column!r} ({some(others or [BLANK])}) is a label ({some(labels)}): "
            "name the classes alike in both columns."
        )


def count_rows(rows: pd.DataFrame, exact: bool) -> tuple[Tally, list[str]]:
    """The tally of a table whose columns are the cues, the label and the prediction, and notes on how it was read."""
    rows = _complete(_spelled(rows))
    _check_ends(rows)
    label, prediction = rows.columns[-2:]
    labels = sorted(set(_classes(rows[label], {}, exact)[0].values()), key=_natural)
    known = {identity(name, exact): name for name in labels}
    names, codes, notes = [], [], []
    for column in rows:
        classes, joined = _classes(rows[column], known if column == prediction else {}, exact)
        first = labels if column == prediction else []
        order = pd.Index([*first, *sorted(set(classes.values()) - set(first), key=_natural)])
        if column == prediction:
            _check_answers(column, labels, set(classes.values()))
        names.append(tuple(order))
        codes.append(order.get_indexer(rows[column].cat.categories.map(classes))[rows[column].cat.codes])
        notes += joined
    keys = np.column_stack(codes)
    numbers = numbered(keys)
    return Tally(tuple(names), keys[representatives(numbers)], np.bincount(numbers)), notes
