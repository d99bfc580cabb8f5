"""Writing results so that a failure loses nothing and users' text stays text."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from crowdgrade.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


@contextmanager
def staged_folder(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``folder`` only if the block succeeds.

    Enter it before any long work: an unusable destination is refused on entry.
    """
    target = Path(folder)
    try:
        nearest = next(path for path in (target, *target.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(0, f"{nearest} is a file")
        scratch = tempfile.TemporaryDirectory(prefix=".crowdgrade-", dir=nearest)
    except OSError as error:
        raise InputError(
            f"Cannot write into {target}: {error.strerror}. Choose another place."
        ) from error
    with scratch:
        yield Path(scratch.name)
        written = sorted(Path(scratch.name).iterdir())
        for path in written:
            _refuse_folder(target / path.name)
        target.mkdir(parents=True, exist_ok=True)
        for path in written:
            path.replace(target / path.name)


@contextmanager
def staged_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only if the block succeeds."""
    target = Path(path)
    _refuse_folder(target)
    with staged_folder(target.parent) as scratch:
        yield scratch / target.name


def protect_inputs(outputs: Iterable[Path], *inputs: Path | None) -> None:
    """Refuse to write over an input, or into a folder whose files are all read as input."""
    read = [path for path in inputs if path and os.path.exists(path)]
    for output in outputs:
        if os.path.exists(output) and any(map(output.samefile, read)):
            raise InputError(f"{output} is an input and would be overwritten. Change --out.")
        if os.path.isdir(output.parent) and any(map(output.parent.samefile, read)):
            raise InputError(f"{output} would land among the inputs in its folder. Change --out.")


def _refuse_folder(path: Path) -> None:
    if os.path.isdir(path):
        raise InputError(f"Cannot write the file {path}: it is a folder. Choose another name.")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns of ``table``, with a ``'`` before text that a spreadsheet would run."""
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(_as_text)
    safe.to_csv(path, index=False, float_format=_number, lineterminator="\n")


def _number(value: float) -> str:
    """Round to nine digits, except a whole number, which may be an id."""
    return f"{value:.0f}" if 1e9 <= abs(value) < 1e17 and value % 1 == 0 else f"{value:.9g}"


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
