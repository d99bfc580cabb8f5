"""The terms that a fit uses for an exact true grade, and their priors."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from crowdgrade.data.arrays import Floats
from crowdgrade.data.tallies import spaced
from crowdgrade.models.truth import predictors as by
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.priors import TruthPriors
from crowdgrade.models.truth.spec import TruthSpec, regression
from crowdgrade.models.truth.terms import Intercept, Prior, Scale, Term, Terms

_DF = 3  # degrees of freedom of Student's t
_SLOPES = np.array([-0.05, 0.1, 0.8, 0.0])  # the prior means, in the order of FEATURES
_OFFSETS = np.array([0.4, 0.3, 2.5])  # and of OFFSETS
_GROUP_NOISE = 1.2  # the multiple of the noise's prior scale for each group's own
_NOISE, _NOISE_SLOPE = 1.35, 0.6  # σ against the raters' spread: its multiple, and its power
_LEAST = 0.05  # of the scale, added to the raters' spread: unanimous raters can be wrong too
_MOST_ITEMS = 2000
# Where gold measures differential bias: the multiples of the groups' scale and of their slope's,
# and the standard deviation of the first's logarithm.
_BIASED, _BIASED_SLOPE, _BIASED_SD = 1.65, 6.0, 0.5


def specify(
    features: Features, priors: TruthPriors, trust: float, *, differential_bias: bool = False
) -> TruthSpec:
    """Take the model's constants from the labels. No gold is used here.

    Without gold the priors are the whole answer, so they describe typical raters. If gold is to
    measure differential bias between groups, they must not overrule a few gold
    items that show much of it. So a group may then stand far from the others, with its own σ.
    """
    span, log_spread = features.n_grades - 1, float(features.log_spread.mean())
    spread = float(np.exp(log_spread))
    slopes, scale = np.full(len(_SLOPES), priors.slope), 2 * priors.group * span**0.5
    groups = Prior(Scale("group_scale", scale))
    if differential_bias:
        slopes[-1] *= _BIASED_SLOPE
        # On two grades μ moves a mean by less than itself, so they get the scale of three.
        median = _BIASED * scale * max(2 / span, 1) ** 0.5
        groups = Prior(Scale("group_scale", median, _BIASED_SD), df=_DF)
    shift = priors.shift * (spread + _LEAST * span)
    location = [
        Intercept("shift", Prior(shift, df=_DF, empirical=True)),
        by.Slopes.of(features, Prior(slopes, _SLOPES, _DF)),
        by.Covariates.of(features, Prior(scale)),
        by.group_effects(features, groups),
        *by.other_effects(features, scale),
    ]
    noise: list[Term] = [
        Intercept("log_noise", Prior(priors.noise, np.log(_NOISE) + log_spread, empirical=True)),
        by.Spread("noise_slope", Prior(priors.noise, _NOISE_SLOPE), centre=log_spread),
    ]
    if differential_bias:
        noise.append(by.group_effects(features, Prior(_GROUP_NOISE * priors.noise), "group_noise"))
    prior, flat = Prior(priors.grade / 2, _OFFSETS), np.zeros((span + 1, 2))
    offsets = by.GradeSlopes(
        "pull", prior, "towards", by.OFFSETS, spread=spread, grade_features=flat
    )
    others = [
        by.GradeEffects("grade_effect", Prior(priors.grade), "grade", [*features.ratings.scale]),
        by.RaterVotes.of(features, Prior(priors.rater)),
    ]
    spec = TruthSpec(Terms(location), Terms(noise), Terms([offsets, *others]), trust)
    offsets = replace(offsets, grade_features=_grade_features(features, spec))
    return replace(spec, logit_offset=Terms([offsets, *others]))


def _grade_features(features: Features, spec: TruthSpec) -> Floats:
    """Return the log weights that would give the true grades the same shares as the labels, and
    how far errors have drained a grade that has most of the labels."""
    ratings, n_grades = features.ratings, features.n_grades
    design = spec.design(features, spaced(len(features.mean), _MOST_ITEMS))
    probabilities = regression(design, spec.terms.mean[None])[0][..., 0].T
    labels = np.bincount(ratings.grade_codes, 1 / features.n_labels[ratings.item_codes], n_grades)
    weights, wanted = np.ones(n_grades), (labels + 1) / (labels + 1).sum()
    for _ in range(20):  # iterative proportional fitting
        weights = wanted / (
            (probabilities / (probabilities @ weights)[:, None]).mean(axis=0) + 1e-9
        )
    grade_features = np.column_stack([np.log(weights), _drain(wanted, features.crowd.mean(axis=0))])
    return grade_features - grade_features.mean(axis=0)


def _drain(labels: Floats, crowd: Floats) -> Floats:
    """Return how much commoner than its labels the crowd model finds a grade that has most of them.

    Errors drain such a grade, and a bell curve as wide as the raters scatter cannot refill it. The
    gap is in log-odds, and counts for more the larger the majority.
    """
    gap = logit(crowd.clip(0.01, 0.99)) - logit(labels.clip(0.01, 0.99))
    return (2 * labels - 1).clip(0) * gap
