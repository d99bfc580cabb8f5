"""How far a fit can be trusted, in plain words."""

from dataclasses import dataclass
from typing import ClassVar

from crowdgrade.data.wording import count
from crowdgrade.display.text import percent
from crowdgrade.inference.diagnosis import Diagnosis
from crowdgrade.results.gold_check import GoldCheck, check_gold, rate_interval
from crowdgrade.results.tables import Tables

_SURE, _DOUBTFUL = 0.9, 0.6
_ENOUGH_GOLD = 50
_SHARED_BIAS = (
    "A bias shared by all raters is invisible without gold: if they all grade too high, so does "
    "this fit, and its confidence can be far off. To check and correct both, give the true grades "
    "of about 100 random items as gold."
)


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a reader must know first.

    Attributes
    ----------
    sureness : str
        How many of the grades the model expects to be right.
    bands : dict
        The number of items that are ``sure``, ``likely`` and ``doubtful``, gold aside.
    evidence : str or None
        How that expectation held on gold.
    cautions : tuple of str
    """

    diagnosis: Diagnosis
    sureness: str
    bands: dict[str, int]
    evidence: str | None
    cautions: tuple[str, ...]

    band_limits: ClassVar = {
        "sure": f"{_SURE:.0%} or more",
        "likely": f"{_DOUBTFUL:.0%} to {_SURE:.0%}",
        "doubtful": f"under {_DOUBTFUL:.0%}",
    }


def judge(fit: Tables) -> Verdict:
    """Sum up a fit's convergence, its confidence, and the reasons to doubt that confidence."""
    confidence = fit.items["confidence"][~fit.items["gold"]].round(9)
    bands = {
        "sure": int((confidence >= _SURE).sum()),
        "likely": int(confidence.between(_DOUBTFUL, _SURE, inclusive="left").sum()),
        "doubtful": int((confidence < _DOUBTFUL).sum()),
    }
    check = check_gold(fit) if fit._extras.held_out is not None else None
    evidence = None if check is None else _evidence(check)
    return Verdict(fit.diagnose(), _sureness(fit), bands, evidence, tuple(_cautions(fit, check)))


def _sureness(fit: Tables) -> str:
    free = fit.items[~fit.items["gold"]]
    if free.empty:
        return "Every item has a gold grade, so none was left to estimate."
    which = count(len(free), "estimated grade" if len(free) < len(fit.items) else "grade")
    share = percent(free["confidence"].mean())
    if fit._extras.held_out is not None:
        return f"The model expects {share} of its {which} to be exactly right."
    return f"The model claims {share} confidence in its {which}, unchecked against gold."


def _evidence(check: GoldCheck) -> str:
    lower, upper = rate_interval(check.right.sum(), len(check))
    claimed, right, covered = (
        float(values.mean()) for values in (check.confidence, check.right, check.covered)
    )
    if claimed > upper:
        finding = "The model was overconfident"
    elif claimed < lower:
        finding = "The model was too cautious"
    elif len(check) < _ENOUGH_GOLD:
        finding = "The confidence could only be checked roughly"
    else:
        finding = "The confidence held"
    return (
        f"{finding} on {count(len(check), 'held-out gold item')}. Graded without their answers, "
        f"they were {percent(right)} right (90% interval {lower:.0%} to {upper:.0%}) "
        f"where the model expected {percent(claimed)}. The ranges held the true grade for "
        f"{percent(covered)} of them, and were {check.width.mean():.1f} grades wide."
    )


def _cautions(fit: Tables, check: GoldCheck | None) -> list[str]:
    cautions = [] if fit.items["gold"].any() else [_SHARED_BIAS]
    if check is not None and len(check) < _ENOUGH_GOLD:
        cautions.append(
            "So little gold can miss a bias shared by all raters. About 100 random items are "
            "enough to check and correct it."
        )
    cautions += fit._method.cautions(fit._record)
    if (alone := (fit.items["labels"] == 1).mean()) > 0.5:
        cautions.append(
            f"Most items ({percent(alone)}) have a single label. Raters are judged by comparing "
            "them, so these estimates rest largely on the model's assumptions."
        )
    return cautions
