"""Writing a fit's tables, file and report."""

import multiprocessing
import os
import re
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from crowdgrade.io.output import write_csv

if TYPE_CHECKING:
    from crowdgrade.results.criteria import Criteria
    from crowdgrade.results.fit import Fit

_FOR_THE_REPORT = ("results.grades.fit", "results.grades.figures", "display.report")


@contextmanager
def report_writer(n_labels: int, cores: int | None) -> Iterator[Executor | None]:
    """Yield a process that loads Matplotlib while this one loads PyMC, and can draw the report.

    That saves a small fit about a second. A large one is not worth a second copy in memory.
    """
    from crowdgrade.methods.sampling import LARGE, usable_cores

    if n_labels > LARGE or (cores or usable_cores()) < 2:
        yield None
        return
    with ProcessPoolExecutor(1, initializer=_follow_parent) as executor:
        executor.submit(_load_for_the_report)
        yield executor


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end if it is killed."""

    def wait(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, args=[multiprocessing.parent_process()], daemon=True).start()


def _load_for_the_report() -> None:
    for module in _FOR_THE_REPORT:
        import_module(f"crowdgrade.{module}")


def _report(fit: "Fit", path: Path) -> None:
    fit.report(path)


def file_names(fit: "Fit") -> list[str]:
    """Return the names of what :func:`write_results` writes."""
    return [*(f"{name}.csv" for name in fit.table_names), "report.html"]


def write_results(results: "Fit | Criteria", folder: Path) -> None:
    _write_tables(results, folder)
    results.report(folder / "report.html")


def write_fit(fit: "Fit", folder: Path, writer: Executor | None = None) -> list[str]:
    """Write a fit and its results, and return what to say of it."""
    report = writer and writer.submit(_report, fit, folder / "report.html")
    fit.save(folder / "fit.nc")
    _write_tables(fit, folder)
    lines = list(dict.fromkeys([*fit.notes, *map(str, fit.findings)]))
    if report:
        report.result()
    else:
        fit.report(folder / "report.html")
    return lines


def _write_tables(results: "Fit | Criteria", folder: Path) -> None:
    for name in results.table_names:
        table = getattr(results, name)
        write_csv(table.reset_index(drop=table.index.names == [None]), folder / f"{name}.csv")


def criterion_folder(number: int, name: str) -> str:
    return f"{number}-{re.sub(r'[^0-9A-Za-z_-]+', '_', name)[:40]}"
