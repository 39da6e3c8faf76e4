"""The errors that bad input raises. Each message names the file, the entry, the cause and the flag that helps."""

import re
from collections.abc import Iterable

# Control characters but for tab and line feed, those that reorder text, and bytes of a name that are not text.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class FrcnnError(Exception):
    """Input that cannot be used."""


class SettingError(FrcnnError):
    """A setting or option that is unknown, impossible or missing."""


class ImageError(FrcnnError):
    """An image that is missing or cannot be decoded."""


def counted(number: int, noun: str) -> str:
    """Such as '1 box' and '2,000 boxes'."""
    if number != 1:
        noun = noun[:-1] + "ies" if noun.endswith("y") else noun + ("es" if noun.endswith(("x", "ch")) else "s")
    return f"{number:,} {noun}"


def listed(names: Iterable[object], most: int = 12) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def printable(text: str) -> str:
    """`text` with whatever a terminal would obey written as an escape, so that users' names stay text."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
