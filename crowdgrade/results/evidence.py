"""What a fit has to say to each of the gate's two questions, and what would settle one."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdgrade.conclusions import Finding, is_contradicted
from crowdgrade.data.arrays import Ints
from crowdgrade.data.wording import option, quote
from crowdgrade.results.gate import CANNOT_TELL, OVERALL, Difference, Gate, read_question
from crowdgrade.results.judge_scores import score_difference
from crowdgrade.results.sample_size import advice_on, ratings_needed

if TYPE_CHECKING:
    from crowdgrade.results.fit import Fit

_LINKING_ITEMS = 50
_NO_LINK = "no_judge_in_common"
_LEAD = np.array([1, -1])

Evidence = tuple[dict[str, Difference], list[Finding]]


def evidence(
    fit: Fit, new: Any, old: Any, margin: float | None, by: str
) -> tuple[Ints, dict[str, Difference], list[Finding]]:
    """Return the groups' positions, their difference in each part, and the findings on them."""
    groups = fit.group_draws
    pair, margin = read_question(groups.names, float(np.ptp(groups.outcomes)), new, old, margin, by)
    return pair, *(_of_people if by == "people" else _of_judges)(fit, pair, margin)


def _of_people(fit: Fit, pair: Ints, margin: float) -> Evidence:
    """The model trusts the judges as far as people have borne them out, which a judge that misses
    rare failures can pass. So to pass, the design-based interval must rule out the drop too."""
    groups, table = fit.group_draws, fit.contrasts
    new, old = groups.names[pair]
    row = table[table["group"].isin([new, old]) & table["other"].isin([new, old])]
    ends = row.reindex(columns=["design_lower", "design_upper"]).to_numpy(float)[0]
    is_ahead = row["group"].iloc[0] == new
    floor, contradicted = ends[0] if is_ahead else -ends[1], bool(is_contradicted(row)[0])
    whole = Difference(groups.merit[:, pair] @ _LEAD, margin, False, floor, contradicted)

    differences, sign = {OVERALL: whole}, np.sign(np.diff(groups.outcomes.iloc[[0, -1]]))
    for noun, labels, _, means in fit.parts():
        for label, gaps in zip(labels, sign * (means[..., pair] @ _LEAD).T, strict=True):
            if not np.isnan(gaps[0]):
                differences[f"{noun} {quote(label)}"] = Difference(gaps, margin)
    caveats = fit.found("error", "warning", "caution")
    return differences, [x for x in caveats if x.concerns([new], [old])]


def _of_judges(fit: Fit, pair: Ints, margin: float) -> Evidence:
    """The model's findings do not bear on the judges' own scores."""
    scores, names = fit.judge_scores(pair), fit.group_draws.names[pair]
    if (whole := score_difference(scores)) is None:
        message = (
            f"No judge scored both {quote(names[0])} and {quote(names[1])} on two items or more, "
            "so a difference may be only the judges' leniency."
        )
        unknown = Difference(np.full(2, math.nan), margin, exact=True)
        return {OVERALL: unknown}, [Finding(_NO_LINK, "error", message, tuple(names))]
    differences, findings = {OVERALL: Difference(whole, margin, exact=True)}, []
    for noun, labels, codes, _ in fit.parts():
        for code, own in scores.groupby(codes[scores["item"]]):
            if (gaps := score_difference(own)) is not None:
                differences[f"{noun} {quote(labels[code])}"] = Difference(gaps, margin, exact=True)
    if (scores.groupby("unit")["new"].nunique() > 1).sum() < 2:
        message = f"The scores are not paired. Give {option('prompts')} for a narrower interval."
        findings.append(Finding("unpaired_scores", "caution", message))
    return differences, findings


def with_remedy(gate: Gate, fit: Fit, pair: Ints) -> Gate:
    """Add to an undecided gate the items that would link the judges, and the ratings it needs."""
    if gate.verdict != CANNOT_TELL:
        return gate
    if any(finding.code == _NO_LINK for finding in gate.findings):
        items = pd.unique(fit.judge_scores(pair).query("not new")["item"])
        picks = np.sort(np.random.default_rng(0).permutation(items)[:_LINKING_ITEMS])
        gate = replace(gate, score_again=tuple(fit.ratings.items[picks].tolist()))
    if gate.by != "people" or any(x.code != "no_human_ratings" for x in _errors(gate)):
        return gate
    # The forecast is for the wider of the two intervals, which is the one that has to pass.
    gaps, frame = fit.group_draws.merit[:, pair] @ _LEAD, fit.sampling_frame(pair)
    own = gate.difference - fit.level.ends(gaps)[0]
    wider = max((gate.difference - gate.lower) / own, 1.0) if own > 0 else 1.0
    gaps = gate.difference + wider * (gaps - gate.difference)
    frame = frame._replace(covariance=wider**2 * frame.covariance)
    names, unrated = fit.group_draws.names[pair], fit.group_draws.rated[pair] == 0
    more, p_settled = ratings_needed(gaps, names, frame, gate.margin, fit.level, unrated)
    if gate.lower >= -gate.margin and not _errors(gate):  # a criterion or a slice is undecided
        return replace(gate, advice="Have people rate more random items where it cannot tell.")
    return replace(gate, more_ratings=more, p_settled=p_settled, advice=advice_on(more, p_settled))


def _errors(gate: Gate) -> list[Finding]:
    return [finding for finding in gate.findings if finding.severity == "error"]
