"""A fit as HTML: one page to hand on, and a summary for notebooks."""

import os
from functools import cache

import jinja2

from crowdgrade.data.wording import count
from crowdgrade.display.plots.names import short_name
from crowdgrade.display.plots.raters import concerns, notable_bias
from crowdgrade.display.report import tables
from crowdgrade.display.report.pictures import draw_pictures
from crowdgrade.display.report.verdict import judge, percent
from crowdgrade.io.output import staged_file
from crowdgrade.results.fit import Fit

_LONGEST_NAME = 200


def write_report(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write a page that needs no other file and no network."""
    with staged_file(path) as scratch:
        page = _render(
            "report.html",
            fit,
            items=tables.items_to_review(fit),
            raters=tables.raters_to_check(fit),
            notable_bias=notable_bias(len(fit.ratings.scale)),
            agreement=tables.agreement_rows(fit),
            pictures=draw_pictures(fit),
        )
        scratch.write_text(page, encoding="utf-8", errors="replace")


def notebook_summary(fit: Fit) -> str:
    """Return the verdict and the shares, in HTML that takes its colours from the page around it."""
    return _render("summary.html", fit)


def _render(template: str, fit: Fit, **parts: object) -> str:
    flags = concerns(fit)
    return (
        _templates()
        .get_template(template)
        .render(
            fit=fit,
            ratings=fit.ratings,
            verdict=judge(fit),
            flagged=int(flags.any(axis=1).sum()),
            flags={name: n for name, n in flags.sum().items() if n},
            shares=tables.share_rows(fit),
            **parts,
        )
    )


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": count,
        "name": lambda value, longest=_LONGEST_NAME: short_name(value, longest),
        "percent": percent,
        "signed": lambda value: f"{value:+z.2f}".replace("-", "−"),
        "thousands": "{:,}".format,
    }
    return environment
