"""Writing a fit's tables, file and report."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from crowdgrade.io.output import write_csv

if TYPE_CHECKING:
    from crowdgrade.results.criteria import Criteria
    from crowdgrade.results.fit import Fit


def file_names(fit: "Fit") -> list[str]:
    """Return the names of what :func:`write_results` writes."""
    return [*(f"{name}.csv" for name in fit.table_names), "report.html"]


def write_results(results: "Fit | Criteria", folder: Path) -> None:
    for name in results.table_names:
        table = getattr(results, name)
        write_csv(table.reset_index(drop=table.index.names == [None]), folder / f"{name}.csv")
    results.report(folder / "report.html")


def write_fit(fit: "Fit", folder: Path) -> list[str]:
    """Write a fit and its results, and return what to say of it."""
    fit.save(folder / "fit.nc")
    write_results(fit, folder)
    return list(dict.fromkeys([*fit.notes, *map(str, fit.findings)]))


def criterion_folder(number: int, name: str) -> str:
    return f"{number}-{re.sub(r'[^0-9A-Za-z_-]+', '_', name)[:40]}"
