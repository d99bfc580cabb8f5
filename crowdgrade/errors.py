"""The one error that users are expected to meet, and the one warning about their input."""

import contextlib
import inspect
import os
import warnings

_OURS = os.path.dirname(__file__) + os.sep, contextlib.__file__  # which wraps the entry points


class InputError(ValueError):
    """A file, table or setting that cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> issubclass(cg.InputError, ValueError)
    True
    """


class InputWarning(UserWarning):
    """A sign that the input is not what was meant. The notes or the findings hold it too."""

    note = ""  # the message, without the name of the source


def warn_of(note: str, place: str = "") -> str:
    """Warn of a note, which is easily overlooked in Python, and return it."""
    warning = InputWarning(f"{place}: {note}" if place else note)
    warning.note = note
    files = (frame.filename for frame in inspect.stack(0))
    level = next(n for n, file in enumerate(files, 1) if not file.startswith(_OURS))
    warnings.warn(warning, stacklevel=level)  # the user's line
    return note
