"""Putting a noisy source's labels on the scale of the human grades."""

import numpy as np

from crowdgrade.data.arrays import Floats
from crowdgrade.pseudo.qrels import Qrels

_TOP_GRADE = 4  # of the longest scale that TREC's qrels commonly have
_OUTLIERS = 0.01  # the share of a source's higher grades that may lie off their scale
_PRIOR_WEIGHT = 10  # the judgments that it takes to move a cutpoint from the middle of the range


def on_human_scale(label: Floats, qrels: Qrels, where: str, notes: list[str]) -> Floats:
    """Return grades as they are. Rescale other scores, so that relevance starts at a cutpoint."""
    given, start = label[~np.isnan(label)], qrels.relevant_from - 0.5
    low, high = float(given.min()), float(given.max())
    top = float(qrels.grade[qrels.relevant].max(initial=0)) or 2 * start
    reach = np.quantile(given[given > low], 1 - _OUTLIERS, method="higher")
    too_long, too_short = reach > max(top, 2 * start, _TOP_GRADE), 1 < high < top / 2
    if -0.5 < low < start <= high and not (too_long or too_short):
        return label.clip(0)
    checked = qrels.judged & ~np.isnan(label)
    cut = _find_cutpoint(given, label[checked], int(qrels.relevant[checked].sum()))
    reason = "the middle of that range" if cut == (low + high) / 2 else "to match the judgments"
    notes.append(
        f"{where} has labels from {low:g} to {high:g}, which is not the scale of the grades. "
        f"They were taken to mean relevant from {cut:g}, {reason}."
    )
    return np.interp(label, (low, cut, high), (0, start, top))


def _find_cutpoint(labels: Floats, checked: Floats, n_relevant: int) -> float:
    """The cutpoint that calls as many checked documents relevant as people did, or the middle."""
    used = np.unique(labels)
    middle = (used[0] + used[-1]) / 2
    cuts = np.append(middle, (used[:-1] + used[1:]) / 2)
    called = len(checked) - np.searchsorted(np.sort(checked), cuts)
    cost = abs(called - n_relevant) + _PRIOR_WEIGHT * abs(cuts - middle) / np.ptp(used)
    return float(cuts[cost.argmin()])
