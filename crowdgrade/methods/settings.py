"""What a user asks of a fit, apart from its ratings and gold."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from crowdgrade.data.level import COVERAGE, Level
from crowdgrade.data.wording import option
from crowdgrade.errors import InputError
from crowdgrade.inference.conditionals import check_boundaries
from crowdgrade.io.prior_counts import PriorCounts
from crowdgrade.models.decisions import check_grade_rule
from crowdgrade.models.priors import read_priors


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """The keyword arguments of :func:`crowdgrade.fit`, which describes them."""

    model: str = "auto"
    prior_counts: PriorCounts = None
    grade_by: str | None = None
    draws: int | None = None
    tune: int | None = None
    chains: int = 4
    cores: int | None = None
    sweeps: int | None = None
    boundaries: str = "sample"
    penalty: float = 1.0
    hinge_strength: float = 1.0
    random_seed: int | None = 0
    progressbar: bool = True
    priors: Any = None
    adapt: int | None = None
    executor: Executor | None = None
    scale: Any = None
    gold_selection: str = "auto"
    groups: Any = None
    covariates: Any = None
    prompts: Any = None
    generalize: bool | str | None = None
    reference: Any = None
    criteria: str | None = None
    level: float = COVERAGE
    slices: Any = None

    @classmethod
    def named(cls, **given: Any) -> "Settings":
        """Make settings from names that a user typed."""
        if unknown := [name for name in given if name not in NAMES]:
            raise InputError(f"There is no setting {unknown[0]!r}. A fit takes {', '.join(NAMES)}.")
        return cls(**given)

    def checked(self, grade_by: str) -> "Settings":
        """Refuse what cannot be used, and settle the rest. ``grade_by`` is the model's own rule."""
        settled = replace(
            self,
            grade_by=self.grade_by or grade_by,
            penalty=_strength("penalty", self.penalty),
            hinge_strength=_strength("hinge_strength", self.hinge_strength),
            level=float(Level(self.level).share),
            random_seed=_seed(self.random_seed),
            generalize=self._generalize(),
        )
        check_grade_rule(self.grade_by or grade_by)
        check_boundaries(self.boundaries)
        read_priors(vars(settled))
        if self.adapt is not None and not (isinstance(self.adapt, Integral) and self.adapt >= 0):
            raise InputError(f"adapt must be a whole number, 0 or more, not {self.adapt!r}.")
        for name in ("draws", "tune", "chains", "cores", "sweeps"):
            value, least = getattr(self, name), 0 if name == "tune" else 1
            if value is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
        if self.gold_selection not in ("auto", "random", "chosen"):
            raise InputError(
                f"gold_selection must be 'auto', 'random' or 'chosen', not {self.gold_selection!r}."
            )
        if self.groups is None and self.criteria is None and self.prompts is not None:
            raise InputError(f"prompts are for groups. Give {option('groups')} too.")
        return settled

    def _generalize(self) -> bool | str:
        """A comparison of groups is about new items and new raters, unless the user says not."""
        if self.generalize is None:
            return self.groups is not None or self.criteria is not None
        if self.generalize not in (True, False, "items"):
            raise InputError(f"generalize must be True, 'items' or False, not {self.generalize!r}.")
        return self.generalize if self.generalize == "items" else bool(self.generalize)


NAMES = [field.name for field in fields(Settings)]


def _strength(name: str, value: Any) -> float:
    usable = isinstance(value, Real) and math.isfinite(value) and not value < 0
    if not usable or (name == "penalty" and value == 0):
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return float(value)


def _seed(seed: Any) -> int:
    if seed is None:
        return int(np.random.default_rng().integers(2**32))
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"The seed must be a whole number, zero or more, not {seed!r}.")
    return int(seed)
