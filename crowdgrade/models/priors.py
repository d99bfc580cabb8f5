"""The priors that a user can see and set."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass, field, fields, replace
from numbers import Real
from typing import Any

from crowdgrade.data.wording import option
from crowdgrade.errors import InputError
from crowdgrade.models.reference.priors import ReferencePriors
from crowdgrade.models.truth.priors import TruthPriors

BASES: dict[str, dict[str, Any]] = {
    "paper": {"confusion": "tuned", "decay": 1.0, "prevalence": "item", "anchor": 0.0},
    "ordinal": {"confusion": 8.0, "decay": 0.4, "prevalence": 1.0, "anchor": 2.0},
}
_LARGEST = 1e6
# The least and the most that each number may be, and the words that may stand for it.
_RANGES: dict[str, tuple[float, float, tuple[str, ...]]] = {
    "confusion": (0.01, _LARGEST, ("tuned", "learned")),
    "decay": (0.0, 1.0, ()),
    "prevalence": (0.01, _LARGEST, ("item",)),
    "anchor": (0.0, _LARGEST, ()),
    "penalty": (math.ulp(0.0), math.inf, ()),
    "hinge_strength": (0.0, math.inf, ()),
}
_SECOND_STAGES: dict[str, tuple[Any, str]] = {
    "true_grade": (TruthPriors, "how far the truth may lie from the crowd"),
    "reference": (ReferencePriors, "the median of each learned scale"),
}
_SCALES = {
    "true_grade": {
        "shift": "how large a bias all the raters may share",
        "slope": "how much flatter or steeper the truth may be than the labels",
        "noise": "how uncertain the truth's standard deviation about the labels is",
        "grade": "how much too often or too seldom raters may use a grade",
        "rater": "how much one rater may know beyond the consensus",
        "group": "how large a differential bias raters may have for a group",
        "trust": "the share of items on which the crowd model is expected to be right",
    },
    "reference": {
        "item": "how far items typically differ, in units of a rater's noise",
        "group": "the same for groups",
        "prompt": "the same for prompts and slices",
        "judge": "how much one judge typically knows beyond the consensus",
        "severity": "how far raters typically differ in severity",
        "taste": "the typical rater × group or rater × prompt interaction",
        "difficulty": "how far items typically differ in difficulty",
        "consistency": "how far raters typically differ in consistency",
        "stretch": "how far they typically differ in how widely they space the grades",
    },
}


@dataclass(frozen=True, repr=False)
class Priors:
    """What is believed before the labels are seen. Whatever is left out is the model's own.

    Parameters
    ----------
    base : {"paper", "ordinal"}, optional
        The priors to start from. The paper's are flat. The ordinal ones expect labels near the
        true grade and boundaries near a weighted median, which lets the chains agree.
    confusion : float, "tuned" or "learned", optional
        How many labels the Dirichlet prior of each confusion row is worth. ``"tuned"`` adapts the
        paper's α for each worker. ``"learned"`` fits one strength and band to all the labels.
    decay : float, optional
        A label one grade further from the truth is this many times as likely. 1 is flat.
    prevalence : float or "item", optional
        The items' worth, for each grade, of the Dirichlet prior on the shares of the grades.
        ``"item"`` is the paper's ω for each item, under which all grades are equally likely.
    anchor : float, optional
        How firmly each label holds free boundaries to the weighted median. 0 is the paper's prior.
    penalty, hinge_strength : float, optional
        The paper's λ1 and λ2.
    true_grade : mapping, optional
        Changes to the priors on how far the truth lies from what the raters agree on.
        ``Fit.priors`` shows their names and values.
    reference : mapping, optional
        The same, for a fit with reference raters or of pairs, which takes no other priors.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> cg.Priors("ordinal", anchor=0.3)
    Priors(
        'ordinal',
        confusion=8.0,   # each confusion row's prior is worth 8 labels
        decay=0.4,       # a label one grade further off is 0.4 times as likely
        prevalence=1.0,  # the grades' shares are Dirichlet(1)
        anchor=0.3,      # any free boundaries stay near the weighted median
    )
    """

    base: str | None = None
    _: KW_ONLY
    confusion: float | str | None = None
    decay: float | None = None
    prevalence: float | str | None = None
    anchor: float | None = None
    penalty: float | None = None
    hinge_strength: float | None = None
    true_grade: Mapping[str, Any] = field(default_factory=dict, hash=False)
    reference: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if self.base is not None and (not isinstance(self.base, str) or self.base not in BASES):
            raise InputError(f"priors must be 'paper', 'ordinal' or a Priors, not {self.base!r}.")
        defaults = BASES.get(self.base or "", {})
        for name in _RANGES:
            value = defaults.get(name) if (given := getattr(self, name)) is None else given
            object.__setattr__(self, name, _checked(name, value))
        for name in _SECOND_STAGES:
            object.__setattr__(self, name, _checked_changes(name, getattr(self, name)))

    def __repr__(self) -> str:
        rows = {f"{name}={getattr(self, name)!r},": text for name, text in meanings(self).items()}
        width = max(map(len, rows), default=0)
        lines = [f"{self.base!r},"] if self.base else []
        lines += [f"{row:{width}}  # {text}" for row, text in rows.items()]
        for stage, (_, text) in _SECOND_STAGES.items():
            if entries := [f"    {name!r}: {x!r}," for name, x in getattr(self, stage).items()]:
                lines += [f"{stage}={{  # {text}", *entries, "},"]
        body = "".join(f"\n    {line}" for line in lines)
        return f"Priors({body}\n)" if lines else "Priors()"


def meanings(priors: Priors) -> dict[str, str]:
    """Say in words what each of the crowd model's priors is, if it is set."""
    special: dict[tuple[str, Any], str] = {
        ("confusion", "tuned"): "each worker's concentration α is tuned to the labels",
        ("confusion", "learned"): "the confusion rows share a band, fitted to the labels",
        ("decay", 1): "all labels are equally likely, whatever the grade",
        ("prevalence", "item"): "each item has its own ω, so all grades are equally likely",
        ("anchor", 0): "free boundaries are centred on zero",
    }
    if priors.confusion == "learned":
        special["decay", priors.decay] = "not used, since the band is learned"
    usual = {
        "confusion": "each confusion row's prior is worth {:g} labels",
        "decay": "a label one grade further off is {:g} times as likely",
        "prevalence": "the grades' shares are Dirichlet({:g})",
        "anchor": "any free boundaries stay near the weighted median",
        "penalty": "λ1, on the squared weights",
        "hinge_strength": "λ2, on the hinge loss",
    }
    given = {name: value for name in usual if (value := getattr(priors, name)) is not None}
    return {n: special.get((n, value)) or usual[n].format(value) for n, value in given.items()}


def described(priors: Priors) -> list[tuple[str, Any, str]]:
    """List each prior that is set, with its value and its meaning."""
    rows = [(name, getattr(priors, name), text) for name, text in meanings(priors).items()]
    for stage, texts in _SCALES.items():
        changes = getattr(priors, stage).items()
        rows += [(name, value, texts[name]) for name, value in changes if value is not None]
    return rows


def read_priors(settings: Mapping[str, Any]) -> Priors:
    """Join a fit's ``priors``, ``penalty`` and ``hinge_strength``, or refuse them."""
    given = settings["priors"]
    priors = given if isinstance(given, Priors) else Priors(given)
    for name in ("penalty", "hinge_strength"):
        if (own := getattr(priors, name)) is None:
            priors = replace(priors, **{name: settings[name]})
        elif settings[name] not in (1, own):
            raise InputError(f"{name} is {settings[name]}, but {own} in the priors. Give it once.")
    return priors


def completed(priors: Priors, base: str) -> Priors:
    """Fill in what is left out: from ``base`` if none is named, and from the truth's defaults."""
    if priors.reference:
        raise InputError(f"These priors are for reference raters. Give {option('reference')} too.")
    truth = asdict(TruthPriors(**priors.true_grade))
    return replace(priors, base=priors.base or base, true_grade=truth)


def _checked(name: str, value: Any) -> float | str | None:
    least, most, words = _RANGES[name]
    if value is None or (isinstance(value, str) and value in words):
        return value
    number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if number and least <= float(value) <= most:
        return float(value)
    kind = "a positive number" if most == math.inf else f"a number from {least:g} to {most:,.0f}"
    allowed = " or ".join([kind, *map(repr, words)])
    raise InputError(f"The prior {name} must be {allowed}, not {value!r}.")


def _checked_changes(stage: str, changes: Any) -> dict[str, Any]:
    kind = _SECOND_STAGES[stage][0]
    names = [entry.name for entry in fields(kind)]
    if not isinstance(changes, Mapping) or not set(changes) <= set(names):
        raise InputError(
            f"{stage} must be a mapping with some of {', '.join(names)}, not {changes!r}."
        )
    kind(**changes)
    return {name: None if value is None else float(value) for name, value in changes.items()}
