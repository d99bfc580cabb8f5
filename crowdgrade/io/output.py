"""Writing results so that a failure loses nothing and users' text stays text."""

from __future__ import annotations

import errno
import os
import re
import secrets
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crowdgrade.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_CANNOT_WRITE = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EIO)
_BATCH_ROWS = 10_000
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)[=+\-@\t\r]")


@contextmanager
def staged_folder(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``folder`` only if the block succeeds.

    Enter it before any long work: an unusable destination is refused on entry. Only its owner can
    read the scratch folder, and a file that is replaced keeps its permissions.
    """
    target = Path(folder)
    try:
        nearest = next(path for path in (target, *target.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(0, f"{nearest} is a file")
        # Not tempfile's: on Windows its private rights would stay with the files.
        scratch = nearest / f".crowdgrade-{secrets.token_hex(4)}"
        (scratch / "new").mkdir(parents=True)
        with suppress(OSError):  # some file systems have no permissions
            scratch.chmod(scratch.stat().st_mode & ~(stat.S_IRWXG | stat.S_IRWXO))
    except OSError as error:
        raise InputError(
            f"Cannot write into {target}: {error.strerror}. Choose another place."
        ) from error
    try:
        yield scratch / "new"
        _move_in(scratch, target)
    except OSError as error:
        if error.errno not in _CANNOT_WRITE:
            raise
        raise InputError(
            f"Cannot write into {target}: {error.strerror}. Anything that was there is unchanged. "
            "Free some space, or choose another place."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _move_in(scratch: Path, target: Path) -> None:
    """Move every new file into place or, if one will not go, put all the old ones back."""
    new = scratch / "new"
    names = _files_in(new)
    for name in names:
        refuse_folder(target / name)
        _copy_permissions(target / name, new / name)
    target.mkdir(parents=True, exist_ok=True)
    moved = []
    try:
        for name in names:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if (target / name).exists():
                _keep_copy(target / name, scratch / "old" / name)
            _keep_copy(new / name, scratch / "next")
            (scratch / "next").replace(target / name)
            moved.append(name)
    except BaseException as error:
        for done in moved:
            if (scratch / "old" / done).exists():
                (scratch / "old" / done).replace(target / done)
            else:
                (target / done).unlink()
        if not isinstance(error, OSError):
            raise
        kept = set_aside(new, target)
        raise InputError(
            f"Cannot replace {target / name}: {error.strerror}. It may be open in another program. "
            f"The earlier results are unchanged, and the new ones are in {kept}."
        ) from error


def set_aside(staged: Path, target: Path) -> Path:
    """Keep staged files that cannot take their places, in a new folder inside ``target``."""
    for name in _files_in(staged):
        _copy_permissions(target / name, staged / name)
    return staged.rename(target / staged.parent.name.replace(".crowdgrade", "new-results"))


def _files_in(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())


def _copy_permissions(old: Path, new: Path) -> None:
    """Give ``new`` the group, mode and access list of the file that it replaces, if any."""
    if os.name != "posix" or not os.path.isfile(old):
        return
    with suppress(OSError):
        os.chown(new, -1, old.stat().st_gid)
        os.chown(new, old.stat().st_uid, -1)  # only the superuser may
    with suppress(OSError):
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != old.stat().st_gid:  # the rights were meant for another group
            new.chmod(new.stat().st_mode & ~stat.S_IRWXG)


def _keep_copy(path: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(path, copy)
    except OSError:  # some file systems have no links
        shutil.copy2(path, copy)


@contextmanager
def staged_file(
    path: str | os.PathLike[str],
    is_own: Callable[[Path], bool],
    kind: str,
    overwrite: bool = False,
) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only if the block succeeds.

    Without ``overwrite``, a file is replaced only if it is empty or ``is_own`` accepts it. ``kind``
    names what it accepts. A symbolic link stays, and the file that it points to is replaced.
    """
    target = Path(os.path.realpath(path) if os.path.islink(path) else path)
    refuse_folder(target)
    if os.path.lexists(target) and not os.path.isfile(target):
        raise InputError(f"Cannot write {path}: it is not a regular file. Choose another name.")
    if os.path.isfile(target) and target.stat().st_size and not overwrite:
        try:
            replaceable = is_own(target)
        except OSError:
            replaceable = False
        if not replaceable:
            raise InputError(
                f"{path} exists and is not {kind}, so it was left as it is. Choose another name, "
                "or pass overwrite=True to replace it."
            )
    with staged_folder(target.parent) as scratch:
        yield scratch / target.name


def refuse_folder(path: Path) -> None:
    """Refuse to write a file where a folder is."""
    if os.path.isdir(path):
        raise InputError(f"Cannot write the file {path}: it is a folder. Choose another name.")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns of ``table``, with a ``'`` before text that a spreadsheet would run."""
    starts = range(0, max(len(table), 1), _BATCH_ROWS)
    parts = [_csv_text(table.iloc[n : n + _BATCH_ROWS], header=n == 0) for n in starts]
    # Excel needs a byte-order mark to show accents, and pandas skips it.
    encoding = "utf-8" if all(map(str.isascii, parts)) else "utf-8-sig"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        file.writelines(parts)


def _csv_text(table: pd.DataFrame, header: bool) -> str:
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].astype(object).map(_as_text)
    for name in safe.select_dtypes("float64"):  # the usual case of _number, in half the time
        if safe[name].abs().lt(1e9).fillna(False).all():
            safe[name] = [f"{value:.9g}" for value in safe[name].tolist()]
    # Only with this line ending are cells that hold a carriage return quoted.
    text = safe.to_csv(index=False, header=header, float_format=_number, lineterminator="\r\n")
    parts = text.split('"')
    parts[::2] = [unquoted.replace("\r\n", "\n") for unquoted in parts[::2]]
    return '"'.join(parts)


def _number(value: float) -> str:
    """Round to nine digits, except a whole number, which may be an id."""
    return f"{value:.0f}" if 1e9 <= abs(value) < 1e17 and value % 1 == 0 else f"{value:.9g}"


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
