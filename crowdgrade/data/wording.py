"""Phrases that the readers' notes and errors share."""

from collections.abc import Callable, Iterable
from typing import SupportsInt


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


def some(values: Iterable[object], limit: int = 8, show: Callable[[object], str] = quote) -> str:
    """Quote the first few values, and count the rest."""
    values = list(values)
    shown = ", ".join(map(show, values[:limit]))
    return f"{shown} and {len(values) - limit:,} more" if len(values) > limit else shown
