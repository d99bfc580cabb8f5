"""The one rule for what a command may write over.

It replaces only what it wrote itself and nobody has since changed, and never one of its inputs.
A hidden record in the output folder holds a digest of each file. The record is only ever asked
about files that were found in the folder, so nothing in it can lead anywhere else.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import glob
from pathlib import Path

import click

from crowdgrade.cli.terminal import echo
from crowdgrade.data.wording import some
from crowdgrade.errors import InputError
from crowdgrade.io.output import refuse_folder, set_aside, staged_folder

RECORD = ".crowdgrade.json"
INPUTS = "crowdgrade.inputs"  # in click's ``meta``: files that were read while parsing

force_option = click.option(
    "--force",
    is_flag=True,
    help="Replace files that this command did not write, or that have changed. Never an input.",
)


@dataclass
class Destination:
    """The folder that the running command writes into.

    Attributes
    ----------
    command
        Whose files may be replaced.
    related
        Patterns of the results that would mislead if an earlier run left them beside the new ones.
    clear
        Whether to remove those of them that are the command's own, and not only name them.
    """

    folder: Path
    command: str
    force: bool
    related: Sequence[str] = ()
    clear: bool = False

    def __post_init__(self) -> None:
        self._real = Path(os.path.realpath(self.folder))
        self._inputs = _identities(_inputs(click.get_current_context()))

    @contextmanager
    def staged(self, names: Sequence[str] = ()) -> Iterator[Path]:
        """Claim ``names``, and yield a scratch folder whose files move in if the block succeeds."""
        self.claim(names)
        with staged_folder(self.folder) as scratch:
            yield scratch
            files = (path for path in scratch.rglob("*") if path.is_file())
            new = {path.relative_to(scratch).as_posix(): self._entry(path) for path in files}
            try:  # again, since someone may have been editing all the while
                self.claim(new)
            except InputError as error:
                kept = set_aside(scratch, self.folder)
                raise InputError(f"{error} The new results are in {kept}.") from None
            old = {name: entry for name, entry in self._record().items() if self._is_file(name)}
            (scratch / RECORD).write_text(json.dumps(old | new, indent=1, sort_keys=True))
        self._settle_leftovers(new, old)

    def claim(self, names: Collection[str]) -> None:
        """Refuse now, before any long work, unless these files may be written."""
        for name in names:
            path, shown = self._real / name, self.folder / name
            if _identities([path]) & self._inputs and not os.path.isdir(path):
                raise InputError(f"{shown} is an input and would be overwritten. Change --out.")
            if _identities([path.parent]) & self._inputs:
                raise InputError(
                    f"{shown} would land among the inputs in its folder. Change --out."
                )
            refuse_folder(shown)
        record = self._record()
        present = [] if self.force else [n for n in names if os.path.lexists(self._real / n)]
        self._refuse([name for name in present if not self._is_ours(name, record)])

    def _is_ours(self, name: str, record: dict[str, str]) -> bool:
        with suppress(OSError):
            return self._is_file(name) and self._entry(self._real / name) == record.get(name)
        return False

    def _refuse(self, names: list[str]) -> None:
        if not names:
            return
        recorded = self._record().get(names[0])
        if recorded is None:
            reason = "is not known to be crowdgrade's own, unchanged output"
        elif str(recorded).startswith(f"{self.command} "):
            reason = "has changed since crowdgrade wrote it, and may hold an expert's grades"
        else:
            reason = "was written by another command"
        others = f" Also in the way: {some(names[1:], show=str)}." if names[1:] else ""
        raise InputError(
            f"{self.folder / names[0]} {reason}.{others} Change --out, or add --force to replace "
            f"{'them' if others else 'it'}."
        )

    def _settle_leftovers(self, new: dict[str, str], old: dict[str, str]) -> None:
        in_use = self._inputs | _identities(self._real / name for name in new)
        found = {name for pattern in self.related for name in glob(pattern, root_dir=self._real)}
        fates: dict[str, list[str]] = {"Removed": [], "Left": []}
        for name in sorted(Path(name).as_posix() for name in found):
            if _identities([path := self._real / name]) & in_use:
                continue
            with suppress(OSError):
                if self.clear and self._is_ours(name, old):
                    path.unlink()
                    path.parent.rmdir()  # which only an empty folder allows
            fate = "Left" if os.path.lexists(path) else "Removed"
            fates[fate].append(name if path.parent.is_dir() else path.parent.name)
        for fate, names in fates.items():
            if listed := some(dict.fromkeys(names), 30, show=str):
                echo(f"{fate} from an earlier run, and not of this one: {listed}.")

    def _record(self) -> dict[str, str]:
        with suppress(OSError, TypeError, ValueError, RecursionError):
            return {**json.loads((self._real / RECORD).read_bytes())}
        return {}

    def _is_file(self, name: str) -> bool:
        """Whether it is a plain file in the folder, reached through no link."""
        path = self._real / name
        return os.path.isfile(path) and Path(os.path.realpath(path)) == path

    def _entry(self, path: Path) -> str:
        with path.open("rb") as file:
            return f"{self.command} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _inputs(context: click.Context) -> Iterator[str | Path]:
    """Yield every path that the command was given, as its readers will understand it."""
    yield from context.meta.get(INPUTS, ())
    for parameter in context.command.params:
        given = context.params.get(parameter.name or "") if parameter.name != "out" else None
        for value in given if isinstance(given, tuple) else [given]:
            if isinstance(value, Path):
                path = os.path.expanduser(value)
                yield from [path] if os.path.exists(path) else glob(path)
                with suppress(OSError):  # a folder's files may be links to elsewhere
                    yield from (entry for entry in Path(path).iterdir() if entry.is_file())
            elif isinstance(value, str) and "FILE" in (parameter.metavar or ""):
                yield from filter(os.path.isfile, [os.path.expanduser(value)])


def _identities(paths: Iterable[str | Path]) -> set[tuple[int, int | str]]:
    """Return what all spellings of each path, and all links to it, have in common."""
    found = set()
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            # Some network drives number no files.
            found.add((status.st_dev, status.st_ino or os.path.normcase(os.path.realpath(path))))
    return found
