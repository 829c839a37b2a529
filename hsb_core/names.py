"""The one rule by which a name that someone typed is matched with the names that exist."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from hsb_core.errors import HSBError


def as_text(value: object) -> str:
    """A label or a folder's name as text. Bytes of a file name that are not UTF-8 are written as escapes."""
    value = value.item() if hasattr(value, "item") else value
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text.strip())


def plain(name: object) -> str:
    """A name without the differences that people do not mean: case, separators, and the spelling of a whole number.

    A separator between two digits stays, so `1-5` is not `15`; so does a leading sign.
    """
    text = as_text(name).casefold()
    if whole := re.fullmatch(r"0*([0-9]+)(\.0+)?", text):
        return whole[1]
    text = re.sub(r"(?<=.)[\s_-]+", "-", text)
    return re.sub(r"(?<=\D)-|(?<=.)-(?!\d)", "", text)


def match(name: object, choices: Iterable[str]) -> str | None:
    """The choice that is spelled exactly so, or else the only one that differs from `name` as `plain` allows."""
    options, text = list(choices), as_text(name)
    if text in options:
        return text
    wanted = plain(text)
    found = [option for option in options if plain(option) == wanted]
    return found[0] if len(found) == 1 else None


def unknown(kind: str, name: object, choices: Iterable[str]) -> HSBError:
    """The error for a name that is not one of `choices`."""
    options = list(choices)
    listed = ", ".join(options[:24]) + (", ..." if len(options) > 24 else "")
    close = difflib.get_close_matches(str(name).lower(), options, n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from: {listed}."
    if re.fullmatch(r"\d+(-\d+)+", plain(name)):
        remedy = "Write each number by itself, with commas between, such as [1, 2, 3]."
    return HSBError(f"Unknown {kind} {name!r}. {remedy}")


def choose(kind: str, name: object, choices: Iterable[str]) -> str:
    """The choice that `name` spells."""
    if (found := match(name, choices)) is None:
        raise unknown(kind, name, choices)
    return found
