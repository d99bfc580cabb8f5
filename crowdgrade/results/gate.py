"""A non-inferiority test of a new group against an old one.

It is no worse if a drop of more than a margin is ruled out, and otherwise worse if it is clearly
behind. Any true difference is at least half a margin from one of those bars, so data can settle it.

With criteria or slices it is an intersection–union test (Berger 1982): to pass, each must pass. To
fail, one is enough, so Bonferroni's correction applies there.
"""

import json
import math
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdgrade.conclusions import Finding, monte_carlo_margin
from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ids import find_ids
from crowdgrade.data.level import Level
from crowdgrade.data.wording import option, printable, quote, some
from crowdgrade.errors import InputError

OVERALL = "overall"
NO_WORSE, WORSE, CANNOT_TELL = "no worse", "worse", "cannot tell"
_MARGIN = 0.05  # of the span of the outcomes
_QUESTIONS = {
    "people": "",
    "judges": "This is only whether the judges' own scores fell. People may not agree with them.",
}
_MARKUP = re.compile(r"[\\`*_{}\[\]<>()#|~&!@$:]")


class Difference(NamedTuple):
    """What is known of the new group's lead, on the whole or in one part."""

    draws: Floats
    margin: float
    exact: bool = False  # whether the draws are quantiles, which have no Monte Carlo error
    floor: float = math.nan  # the lower end of a design-based interval, which must also pass
    contradicted: bool = False  # whether the design-based estimate denies that it is behind
    widening: float = 1.0  # the factor by which earlier looks widen its interval


@dataclass(frozen=True, repr=False, eq=False)
class Gate:
    """The ``verdict`` on a new group: "no worse", "worse" or "cannot tell". It prints its reasons.

    Attributes
    ----------
    difference, lower, upper : float
        How much nearer the top the new group's mean is than the old one's, with its interval.
    margin : float
    p_worse : float
        The probability that the new group is worse by more than the margin.
    more_ratings : dict
        If it cannot tell, how many more human ratings of each group to collect.
    p_settled : float
        The probability that those bring a decision.
    batch : DataFrame or None
        Those ratings, as a sheet to fill in and give to ``update``.
    by : {"people", "judges"}
    looks : int
        How often this comparison has been looked at. After the first, the intervals are wider.
    parts : DataFrame
        The same figures and a ``verdict``, overall and for each criterion and slice.
    findings : tuple of Finding
        The errors, warnings and cautions that concern the two groups.
    score_again : tuple
        Items of the old group that a judge with no link to it should score.
    """

    verdict: str
    difference: float
    lower: float
    upper: float
    margin: float
    p_worse: float
    new: Hashable
    old: Hashable
    by: str
    level: float
    parts: pd.DataFrame
    findings: tuple[Finding, ...] = ()
    more_ratings: dict[Any, int] = field(default_factory=dict)
    p_settled: float = math.nan
    advice: str = ""
    score_again: tuple[Hashable, ...] = ()
    looks: int = 1
    batch: pd.DataFrame | None = None

    @property
    def lines(self) -> list[str]:
        """The decision and its reasons, a sentence or two to a line."""
        where = "" if (first := self.parts.index[0]) == OVERALL else f" on {first}"
        lines = [
            f"{self.verdict.capitalize()}. {quote(self.new)} less {quote(self.old)}{where} is "
            f"{self._figures(self.parts.iloc[0])}, against a margin of {self.margin:g}.",
            _QUESTIONS[self.by],
            f"The interval is widened for {self.looks} looks at these two." * (self.looks > 1),
        ]
        parts = self.parts.drop(OVERALL, errors="ignore")
        for verdict, says in [(WORSE, "It is worse on"), (CANNOT_TELL, "It cannot tell on")]:
            if len(found := parts[parts["verdict"] == verdict].sort_values("difference")):
                each = (f"{name}, by {self._figures(row)}" for name, row in found.iterrows())
                lines.append(f"{says} {some(each, 5, str)}.")
        lines += [self.advice, *map(str, self.findings)]
        if self.score_again:
            lines.append(f"Have the judges score these items again: {some(self.score_again, 50)}.")
        return [line for line in lines if line]

    def _figures(self, row: pd.Series) -> str:
        digits = max(2, 1 - math.floor(math.log10(row["margin"] or 1)))
        mean, lower, upper = (f"{row[x]:+z.{digits}f}" for x in ("difference", "lower", "upper"))
        return f"{mean} ({Level(self.level)} interval {lower} to {upper})"

    def to_json(self) -> str:
        """Return the result for a program. A number that is not known is null."""
        fields = {
            name: value for name, value in vars(self).items() if name not in ("advice", "batch")
        } | {
            "p_settled": None if math.isnan(self.p_settled) else self.p_settled,
            "more_ratings": {str(name): n for name, n in self.more_ratings.items()},
            "parts": json.loads(self.parts.reset_index().to_json(orient="records")),
            "findings": [asdict(finding) for finding in self.findings],
            "message": "\n".join(self.lines),
        }
        return json.dumps(fields, indent=2, default=lambda x: np.asarray(x).item())

    def to_markdown(self) -> str:
        """Return a comment for a pull request, in which the users' names stay text."""

        def text(value: object) -> str:
            return _MARKUP.sub(lambda mark: f"&#{ord(mark[0])};", " ".join(str(value).split()))

        answer, *reasons = map(text, self.lines)
        blocks = [f"### crowdgrade: {self.verdict}", answer]
        if len(self.parts) > 1:
            rows = (
                f"| {text(name)} | {self._figures(row)} | {row['verdict']} |"
                for name, row in self.parts.iterrows()
            )
            blocks.append("\n".join(["| Part | Difference | Decision |", "|---|---|---|", *rows]))
        blocks.append("\n".join(f"- {reason}" for reason in reasons))
        return printable("\n\n".join(filter(None, blocks)))

    def __repr__(self) -> str:
        return printable("\n".join(self.lines))


def read_question(
    names: pd.Index, span: float, new: Any, old: Any, margin: float | None, by: str
) -> tuple[Ints, float]:
    """Return the positions of the two groups and the margin, or refuse the question."""
    pair = find_ids(names, [new, old])
    if pair.min() < 0 or pair[0] == pair[1]:
        raise InputError(
            f"Name two different groups, not {quote(new)} and {quote(old)}. The fit has "
            f"{some(names, 20)}."
        )
    if by not in _QUESTIONS:
        raise InputError(f"{option('by')} must be 'people' or 'judges', not {by!r}.")
    return pair, read_margin(margin, span)


def read_margin(margin: float | None, span: float) -> float:
    margin = _MARGIN * span if margin is None else margin
    if not (isinstance(margin, Real) and 0 <= float(margin) < span):
        raise InputError(f"{option('margin')} must be from 0 up to {span:g}, not {margin!r}.")
    return float(margin)


def decide(
    differences: Mapping[str, Difference],
    findings: Iterable[Finding],
    names: Iterable[Hashable],
    by: str,
    level: Level,
    looks: int = 1,
) -> Gate:
    """Hold each part to its margin. The headline is the whole's or, without one, the worst's."""
    z = ndtri(1 - level.tails[0] / len(differences)) / ndtri(level.clear)
    rows = [_decide_part(difference, level, z) for difference in differences.values()]
    parts = pd.DataFrame(rows, pd.Index(differences, name="part"))
    if OVERALL not in parts.index:
        parts = parts.sort_values("p_worse", ascending=False, kind="stable")
    verdicts, caveats = set(parts["verdict"]), tuple(findings)
    verdict = WORSE if WORSE in verdicts else CANNOT_TELL if CANNOT_TELL in verdicts else NO_WORSE
    if any(finding.severity == "error" for finding in caveats):
        verdict = parts["verdict"] = CANNOT_TELL
    figures: dict[str, Any] = parts.drop(columns="verdict").iloc[:1].to_dict("records")[0]
    new, old = names
    question: dict[str, Any] = {"new": new, "old": old, "by": by, "level": level.share}
    return Gate(verdict, **figures, **question, parts=parts, findings=caveats, looks=looks)


def _decide_part(difference: Difference, level: Level, bonferroni: float) -> dict[str, Any]:
    """``bonferroni`` is the factor by which the correction widens an interval."""
    draws, margin, exact, floor, contradicted, widening = difference
    mean = float(draws.mean())
    lower, upper = (mean + widening * (level.ends(draws) - mean)).tolist()
    error = 0.0 if exact or widening > 1 else monte_carlo_margin(upper - lower, len(draws), level)
    verdict = CANNOT_TELL
    if np.fmin(lower - error, floor) >= -margin - 1e-9:
        verdict = NO_WORSE
    elif lower < -margin and mean + bonferroni * (upper - mean) + error < 0 and not contradicted:
        verdict = WORSE
    return {
        "difference": mean,
        "lower": float(np.fmin(lower, floor)),
        "upper": upper,
        "margin": margin,
        "p_worse": float((draws < -margin).mean()) if np.isfinite(mean) else math.nan,
        "verdict": verdict,
    }
