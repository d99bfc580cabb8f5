"""How far a fit can be trusted, in plain words."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdgrade.data.arrays import Floats
from crowdgrade.data.level import Level
from crowdgrade.data.wording import count, option, quote, some
from crowdgrade.display.text import percent
from crowdgrade.inference.diagnosis import Diagnosis
from crowdgrade.models.truth.selection import CHOSEN
from crowdgrade.results import sensitivity
from crowdgrade.results.gold_check import GoldCheck, check_gold, rate_interval
from crowdgrade.results.overall import findings_of
from crowdgrade.results.tables import NO_RATERS, Tables, parts_of

_SURE, _DOUBTFUL = 0.9, 0.6
_ENOUGH_GOLD = 50
_USEFUL = 0.4  # a correlation that would save a sixth of the gold
_SHARED_BIAS = (
    "A bias shared by all raters is invisible without random gold: if they all grade too high, so "
    "does this fit. To measure and correct it, give the true grades of about 100 random items. "
    "If the truth is instead what raters like these would say, fit with "
    f"{option('reference', 'all')}."
)
_FROM_THE_PRIOR = "Until then, the intervals' allowance for such a bias rests on the prior alone."
_MISFIT = (
    "Raters may err together, or differ in taste. Treat the figures for single items and raters "
    "with care."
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
    leaders : str or None
        What the comparison of groups comes to.
    cautions : tuple of str
    findings : tuple of str
        What else stands out.
    doubts : tuple of str
        The reasons to doubt the comparison of groups.
    slices : str or None
        Which slices differ from the whole.
    """

    diagnosis: Diagnosis
    sureness: str
    bands: dict[str, int]
    evidence: str | None
    leaders: str | None
    cautions: tuple[str, ...]
    findings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    slices: str | None = None

    band_limits: ClassVar = {
        "sure": f"{_SURE:.0%} or more",
        "likely": f"{_DOUBTFUL:.0%} to {_SURE:.0%}",
        "doubtful": f"under {_DOUBTFUL:.0%}",
    }

    @property
    def lines(self) -> list[str]:
        return [str(self.diagnosis), *self.points]

    @property
    def points(self) -> list[str]:
        """All but the diagnosis, with the comparison of groups first."""
        parts = (self.leaders, *self.doubts, self.slices, self.sureness, self.evidence)
        return [part for part in (*parts, *self.findings, *self.cautions) if part]


def judge(fit: Tables) -> Verdict:
    """Sum up a fit's convergence, its confidence, and the reasons to doubt that confidence."""
    confidence = fit.items["confidence"][~fit.items["gold"]].round(9)
    bands = {
        "sure": int((confidence >= _SURE).sum()),
        "likely": int(confidence.between(_DOUBTFUL, _SURE, inclusive="left").sum()),
        "doubtful": int((confidence < _DOUBTFUL).sum()),
    }
    check = check_gold(fit) if parts_of(fit).outputs.held_out is not None else None
    evidence = None if check is None else _evidence(check)
    leaders, doubts = ranking(fit) if hasattr(fit, "groups") else None, []
    if leaders and len(fit.contrasts):
        doubts = disputes(fit, "gold", "add random gold")
        leaders = " ".join([leaders, *_unmeasured_favour(fit)])
    cautions = (*_cautions(fit, check), *unsampled(fit, "gold was"), *failed_checks(fit, _MISFIT))
    return Verdict(
        fit.diagnose(),
        _sureness(fit),
        bands,
        evidence,
        leaders,
        cautions,
        doubts=tuple(doubts),
        slices=odd_slices(fit),
    )


def odd_slices(fit: Tables) -> str | None:
    """Name the slices in which the groups stand clearly otherwise than on the whole."""
    if not hasattr(fit, "slices"):
        return None
    table = fit.slices[fit.slices["differs"]]
    if table.empty:
        return "No slice clearly differs from the whole."
    table = table.sort_values("departure", key=lambda x: -x.abs().round(9), kind="stable")
    odd = table.reset_index().drop_duplicates("slice").set_index("slice")

    def described(name: object) -> str:
        group, departure = odd.loc[name, ["group", "departure"]]
        how = f"{abs(departure):.2f} {'better' if departure > 0 else 'worse'}"
        return f"{quote(name)} ({quote(group)} does {how})"

    return f"Slices that clearly differ from the whole: {some(odd.index, 3, described)}."


def failed_checks(fit: Tables, meaning: str) -> list[str]:
    """Say if labels that are simulated from the model agree otherwise than the real ones."""
    table = findings_of(fit.check_agreement())
    if (failed := table[table["finding"] == "differs"]).empty:
        return []
    name, (real, simulated) = failed.index[-1], failed.iloc[-1][["observed", "predicted"]]
    show = "{:.2f}".format if "distance" in name else percent
    return [
        f"The model fails {len(failed)} of its {len(table)} checks of how the raters agree "
        f"({name}: {show(real)}, where it expects {show(simulated)}). {meaning}"
    ]


def unsampled(fit: Tables, truth: str) -> list[str]:
    """Point out the items that an update added, if no draw of the ``truth`` was open to them."""
    if (late := parts_of(fit).record.metadata.unsampled) is None:
        return []
    return [
        f"The {truth} drawn without {count(late.sum(), 'item')}, which came at another time. The "
        "fit takes the raters to err on those much as they did on the rest."
    ]


def contenders(fit: Tables) -> tuple[Any, pd.Series]:
    """Return the best of several groups, and those that it is not clearly ahead of."""
    pairs = fit.contrasts
    top = pairs["group"].iloc[0]
    unclear = pairs["p_greater"] < parts_of(fit).level.clear
    return top, pairs["other"][(pairs["group"] == top) & unclear]


def ranking(fit: Tables) -> str:
    """Say which group leads, and how many differences are clear."""
    pairs = fit.contrasts
    if pairs.empty:
        return "There is one group, so there is nothing to compare."
    (top, level), real = contenders(fit), pairs["p_greater"] >= parts_of(fit).level.clear
    lead = (
        f"{quote(top)} has the highest mean, but is not clearly ahead of {some(level, 3)}."
        if len(level)
        else f"{quote(top)} is clearly ahead of every other group."
    )
    return f"{lead} Clear differences: {real.sum():,} of {count(len(pairs), 'pair')}."


def _unmeasured_favour(fit: Tables) -> list[str]:
    """Only a model that learned from random gold in a group knows how the raters treat it."""
    if not parts_of(fit).random_gold:
        why = "no random gold has corrected this fit"
        return [f"The raters' favour was not measured, since {why}: a lead may be only favour."]
    if len(bare := fit.groups.index[fit.groups["gold"] == 0]):
        return [f"The raters' favour was not measured for groups without gold: {some(bare, 3)}."]
    return []


def disputes(fit: Tables, source: str, remedy: str) -> list[str]:
    """Name the groups on which the model disagrees with their own ``source`` of truth."""
    rows = fit.groups.loc[parts_of(fit).disputed]
    if rows.empty:
        return []

    def figures(name: object) -> str:
        row = rows.loc[name]
        return f"{quote(name)} ({row['mean']:.2f} against {row['design_mean']:.2f})"

    return [
        f"The model disagrees with the design-based estimate, from each group's own {source}, on "
        f"{some(rows.index, 3, figures)}. Go by the design-based intervals, or {remedy}."
    ]


def _sureness(fit: Tables) -> str:
    free = fit.items[~fit.items["gold"]]
    if free.empty:
        return "Every item has a gold grade, so none was left to estimate."
    which = count(len(free), "estimated grade" if len(free) < len(fit.items) else "grade")
    share = percent(free["confidence"].mean())
    if parts_of(fit).outputs.held_out is not None:
        return f"The model expects {share} of its {which} to be exactly right."
    return f"The model claims {share} confidence in its {which}, unchecked against gold."


def _evidence(check: GoldCheck) -> str:
    lower, upper = rate_interval(check.right.sum(), len(check), check.level)
    claimed, right, covered = (
        float(values.mean()) for values in (check.confidence, check.right, check.covered)
    )
    if claimed > upper:
        finding = "The model was overconfident"
    elif rate_interval(check.covered.sum(), len(check), check.level)[1] < check.level.share:
        finding = "The ranges were too narrow"
    elif claimed < lower:
        finding = "The model was too cautious"
    elif len(check) < _ENOUGH_GOLD:
        finding = "The confidence could only be checked roughly"
    else:
        finding = "The confidence held"
    return (
        f"{finding} on {count(len(check), 'held-out gold item')}. Graded without their answers, "
        f"they were {percent(right)} right ({check.level} interval {lower:.0%} to {upper:.0%}) "
        f"where the model expected {percent(claimed)}. The ranges held the true grade for "
        f"{percent(covered)} of them, and were {check.width.mean():.1f} grades wide."
    )


def _cautions(fit: Tables, check: GoldCheck | None) -> list[str]:
    chosen = fit.settings.get("gold_selection") == "chosen"
    cautions = [] if fit.items["gold"].any() and not chosen else [_SHARED_BIAS]
    if parts_of(fit).record.truth == "prior":
        cautions = [f"{_SHARED_BIAS} {_FROM_THE_PRIOR}"]
    if chosen:
        cautions.insert(0, next(note for note in fit.notes if CHOSEN in note))
    if (gold_means := parts_of(fit).outputs.gold_means) is not None:
        cautions += _worthless(gold_means, parts_of(fit).level)
    if check is not None and len(check) < _ENOUGH_GOLD:
        cautions.append(
            "So little gold can miss a bias shared by all raters. About 100 random items are "
            "enough to check and correct it."
        )
    cautions += idle_covariates(fit)
    cautions += sensitivity.caution(sensitivity.of_exact_grades(parts_of(fit).record))
    cautions += parts_of(fit).method.cautions(parts_of(fit).record)
    if (alone := (fit.items["labels"] == 1).mean()) > 0.5:
        cautions.append(
            f"Most items ({percent(alone)}) have a single label. Raters are judged by comparing "
            "them, so these estimates rest largely on the model's assumptions."
        )
    return cautions + [NO_RATERS] * fit.ratings.anonymous


def idle_covariates(fit: Tables) -> list[str]:
    """Say if a fit was given covariates, and nothing to learn their effects from."""
    record = parts_of(fit).record
    if record.metadata.covariates is None or record.truth not in ("crowd", "prior"):
        return []
    result = (
        "Their effects are draws from the prior, which widen the intervals and correct nothing."
        if record.truth == "prior"
        else "This fit ignores them."
    )
    return [
        f"The effects of covariates are learned only from random {option('gold')}, or "
        f"from {option('reference')} labels. {result}"
    ]


def _worthless(gold_means: Floats, level: Level) -> list[str]:
    labels, gold = gold_means
    if (link := no_link(labels, gold, level)) is None:
        return []
    return [
        "The raters add nothing that the gold can detect: their mean label has a correlation of "
        f"{link}. The estimates rest on the gold alone, so more gold will help and more labels "
        "will not."
    ]


def no_link(labels: Floats, truth: Floats, level: Level, name: str = "it") -> str | None:
    """Give the correlation if it shows no clear link, and rules out a useful one."""
    if len(truth) < 10 or not np.ptp(labels) or not np.ptp(truth):
        return None
    fisher = np.arctanh(np.corrcoef(labels, truth)[0, 1] * (1 - 1e-9))
    error = (len(truth) - 3) ** -0.5
    lower, upper = np.tanh(fisher + error * ndtri(level.tails))
    if fisher > ndtri(0.99) * error or upper > _USEFUL:
        return None
    return f"{np.tanh(fisher):z.2f} with {name} ({level} interval {lower:z.2f} to {upper:z.2f})"
