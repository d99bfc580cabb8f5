"""Phrases that the readers' notes and errors share."""

import re
from collections.abc import Callable, Iterable
from typing import SupportsInt

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey, such as the start of an escape code."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def option(name: str, value: object = None) -> str:
    """Name an option as both the command line and Python spell it."""
    flag = "--" + name.replace("_", "-")
    if value is None:
        return f"{flag} ({name}= in Python)"
    return f"{flag}{'' if value is True else f' {value}'} ({name}={value!r} in Python)"


def count(number: SupportsInt, noun: str) -> str:
    """Write "1 label" or "2,000 labels"."""
    return f"{int(number):,} {noun}{'' if number == 1 else 's'}"


def quote(value: object) -> str:
    """Show a user's text on one short line, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def without_folders(place: str) -> str:
    """Shorten a place in a file to start at the file's name, for a note that is handed on."""
    path = place.partition(" '")[0]
    return place[max(path.rfind("/"), path.rfind("\\")) + 1 :]


def some(values: Iterable[object], limit: int = 8, show: Callable[[object], str] = quote) -> str:
    """Quote the first few values, and count the rest."""
    values = list(values)
    shown = ", ".join(map(show, values[:limit]))
    return f"{shown} and {len(values) - limit:,} more" if len(values) > limit else shown
