"""Printing, whatever the users' names hold and whatever the terminal can show."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from crowdgrade.data.wording import printable
from crowdgrade.errors import InputWarning

# The running command's warnings that it has not printed, by their text.
_unsaid: dict[str, InputWarning] = {}


def echo(message: object = "", *, err: bool = False) -> None:
    """Print a line in which escape codes stay text. Commands use this, and not ``click.echo``."""
    _cross_off(text := str(message))
    click.echo(printable(text), err=err)


def _cross_off(text: str) -> None:
    for note in [note for note in _unsaid if note in text]:
        del _unsaid[note]


def warn(message: object) -> None:
    """Print a warning on one line."""
    echo(f"Warning: {' '.join(map(str.strip, str(message).strip().splitlines()))}", err=True)


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print Python's warnings without the file and line, which look like a crash.

    A warning about the input or the fit is also among its notes or findings. So it waits, and is
    printed only if those were not.
    """

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if isinstance(message, InputWarning):
            _unsaid[message.note] = message
        else:
            warn(message)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
    except Exception as error:
        _cross_off(str(error))
        raise
    finally:
        while _unsaid:
            warn(_unsaid.pop(next(iter(_unsaid))))


def tolerate_any_text() -> None:
    """Spell out the characters that the output's encoding lacks, instead of failing on them."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
