"""The one error that users are expected to meet, and the one warning about their input."""

import inspect
import warnings
from pathlib import Path

_PACKAGE = Path(__file__).parent


class InputError(ValueError):
    """A file, table or setting that cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> issubclass(cg.InputError, ValueError)
    True
    """


class Doubt(UserWarning):
    """A sign that the input was misread. The reading's notes hold it too."""

    note = ""  # the message, without the name of the source


def doubt(note: str, place: str = "") -> str:
    """Warn of a note, which is easily overlooked in Python, and return it."""
    warning = Doubt(f"{place}: {note}" if place else note)
    warning.note = note
    ours = [_PACKAGE in Path(frame.filename).parents for frame in inspect.stack(0)]
    warnings.warn(warning, stacklevel=len(ours) - ours[::-1].index(True) + 1)  # the user's line
    return note
