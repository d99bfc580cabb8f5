"""Simulation-based calibration (Talts et al. 2018) of the models of reference raters and pairs.

Parameters and labels are drawn from the declared PyMC model, and fitted through the public
interface. Each true value's rank among its posterior draws must then be uniform. The log likelihood
is ranked too, since a sampler that ignored the labels would pass on the parameters alone (Modrák
et al. 2023).
"""

from functools import cache, partial
from itertools import permutations, product
from unittest.mock import patch

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats
from scipy.special import eval_sh_legendre, ndtr

import crowdgrade as cg
from crowdgrade.models.reference.spec import Widths

STUDIES, FALSE_ALARM = 60, 0.001
# The sweeps thin the chains, so that their draws are nearly independent.
CHAINS = {"draws": 15, "tune": 8, "sweeps": 15, "chains": 2, "cores": 1, "progressbar": False}
NEW_RATERS = stats.qmc.MultivariateNormalQMC(np.zeros(2), seed=0).random(1024)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Panel:
    """Five raters give one of four grades to three systems' answers to four prompts."""

    fit = partial(cg.fit, reference="all", groups="system", prompts="prompt", scale=[1, 2, 3, 4])
    design = pd.DataFrame(product(range(12), range(5)), columns=["item", "worker"]).eval(
        "system = item % 3 \n prompt = item // 3"
    )

    def log_likelihood(self, x, grade):
        item, rater, system, prompt = self.design.to_numpy().T
        mean = x["shift"][:, None] + x["item_effect"][:, item] - x["severity"][:, rater]
        mean += x["group_effect"][:, system] + x["prompt_effect"][:, prompt]
        sd = np.exp(x["log_difficulty"][:, item] - x["log_consistency"][:, rater])
        interactions = x["group_taste_scale"] ** 2 + x["prompt_taste_scale"] ** 2
        cutpoints = np.exp(x["log_width"]) @ [[-1, 0, 0], [0, 0, 1]]
        return ordered_probit(grade, mean, sd**2 + interactions[:, None], cutpoints, x, rater)

    def reported(self, x):
        """Return each item's expected label from a new rater."""
        item = np.arange(12)
        mean = x["shift"] + x["item_effect"]
        mean += x["group_effect"][item % 3] + x["prompt_effect"][item // 3]
        variance = sum(x[f"{name}_scale"] ** 2 for name in ("group_taste", "prompt_taste"))
        noise = np.exp(x["log_difficulty"] - x["consistency_scale"] * NEW_RATERS[:, :1])
        cutpoints = np.exp(x["log_width"]) @ [[-1, 0, 0], [0, 0, 1]]
        return {"score": 1 + expected_grade(mean, variance + noise**2, cutpoints, x)}


class Pairs:
    """Five raters compare three systems, in both orders, on two prompts. They may call a tie."""

    fit = partial(cg.fit_pairs, scale=[1, 2, 3])
    design = pd.DataFrame(
        [(p, *pair, j) for p, pair, j in product(range(2), permutations(range(3), 2), range(5))],
        columns=["prompt", "first", "second", "worker"],
    )

    def log_likelihood(self, x, grade):
        _, first, second, rater = self.design.to_numpy().T
        mean = x["shift"][:, None] - x["severity"][:, rater]
        mean += x["group_effect"][:, second] - x["group_effect"][:, first]
        each_side = sum(x[f"{name}_scale"] ** 2 for name in ("prompt", "group_taste", "matchup"))
        variance = 1 + x["item_scale"] ** 2 + 2 * each_side
        cutpoints = np.exp(x["log_width"]) * [-0.5, 0.5]
        return ordered_probit(grade, mean, variance[:, None], cutpoints, x, rater)

    def reported(self, x):
        """Return each system's win probability against the others, for a new prompt and rater."""
        rival, system = np.array([*permutations(range(3), 2)]).T
        strength = np.zeros((3, 3))
        strength[rival, system] = x["group_effect"][system] + x["matchup_effect"]
        lead = (strength - strength.T)[rival, system]
        each_side = x["prompt_scale"] ** 2 + x["group_taste_scale"] ** 2
        given = 1 + x["item_scale"] ** 2 + 2 * each_side, np.exp(x["log_width"]) * [-0.5, 0.5], x
        wins = sum(expected_grade(lead + b, *given) for b in (x["shift"], -x["shift"])) / 4
        return {"group_mean": np.bincount(system, wins) / 2}


def expected_grade(mean, variance, cutpoints, x):
    """Average over new raters' severity and threshold scale. The lowest grade counts 0."""
    sd = np.sqrt(variance + x["severity_scale"] ** 2)
    stretch = np.exp(x["stretch_scale"] * NEW_RATERS[:, 1:])
    return sum(ndtr((mean - cut * stretch) / sd).mean(axis=0) for cut in cutpoints)


def ordered_probit(grade, mean, variance, cutpoints, x, rater):
    """Sum the labels' log probabilities by draw. Effects in the ``variance`` are integrated out."""
    edges = np.pad(cutpoints, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf))
    low, high = (
        ndtr((edges[:, grade + up] * np.exp(x["log_stretch"][:, rater]) - mean) / variance**0.5)
        for up in (0, 1)
    )
    return np.log(high - low + 1e-300).sum(axis=1)


def fit_labels(study, grade, **settings):
    """Fit under a fixed prior. That of the cutpoints is otherwise centred on the labels."""
    centred = Widths.of
    with patch.object(Widths, "of", lambda scale, _: centred(scale, np.arange(len(scale)))):
        return type(study).fit(study.design.assign(label=grade + 1), **CHAINS | settings)


@cache
def from_prior(study):
    """Return each simulated study's parameters and reported figures, and its labels."""
    grade = np.arange(len(study.design)) % 3
    fit = fit_labels(study, grade)
    assert (fit.ratings.grade_codes == grade).all()  # the model has the design's order
    model = fit.truth_model()
    variables = [*model.free_RVs, *model.observed_RVs]
    *values, grades = pm.draw(variables, STUDIES, random_seed=0, mode="FAST_COMPILE")
    truth = {x.name: value for x, value in zip(model.free_RVs, values, strict=True)}
    reported = [study.reported({name: x[s] for name, x in truth.items()}) for s in range(STUDIES)]
    return truth | {name: np.array([x[name] for x in reported]) for name in reported[0]}, grades


@cache
def posteriors(study, n=STUDIES, priors=None):
    """Return the stored draws of those quantities, for each of the first ``n`` studies."""
    truth, grades = from_prior(study)
    fits = (fit_labels(study, x, random_seed=s, priors=priors) for s, x in enumerate(grades[:n]))
    return [
        {name: np.concatenate(x.to_numpy()) for name, x in stored.items() if name in truth}
        for stored in (fit.idata["posterior"].to_dataset() for fit in fits)
    ]


def miscalibrated(study, all_draws):
    """Name the quantities whose ranks fail Neyman's smooth test of uniformity.

    A uniform's Legendre polynomials have mean zero: the first shows bias, and the second a wrong
    width. The elements of a vector are dependent, so standard errors come from between studies.
    """
    (truth, grades), rng, rows = from_prior(study), np.random.default_rng(0), []
    for s, draws in enumerate(all_draws):
        both = {name: np.concatenate([truth[name][[s]], x]) for name, x in draws.items()}
        both["log likelihood"] = study.log_likelihood(both, grades[s])
        row = {}
        for name, x in both.items():
            rank = np.ravel((x[1:] < x[0]).sum(axis=0))
            uniform = (rank + rng.random(len(rank))) / len(x)
            row[name] = eval_sh_legendre([[1], [2], [3]], uniform).mean(axis=1)
        rows.append([*row.values(), np.mean([*row.values()], axis=0)])
    p = stats.ttest_1samp(rows, 0).pvalue
    names = [*row, "all together"]
    return {name for name, x in zip(names, p, strict=True) if x.min() < FALSE_ALARM / p.size}


@pytest.fixture(scope="module", params=[Panel(), Pairs()], ids=["reference", "pairs"])
def study(request):
    return request.param


def test_the_ranks_are_uniform(study):
    assert miscalibrated(study, posteriors(study)) == set()


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_a_posterior_of_the_wrong_width_is_caught(study, factor):
    def scaled(x):
        return x.mean(axis=0) + factor * (x - x.mean(axis=0))

    wrong = [{name: scaled(x) for name, x in draws.items()} for draws in posteriors(study)]
    assert "all together" in miscalibrated(study, wrong)


def test_a_wrong_prior_is_caught(study):
    priors = cg.Priors(reference={"severity": 0.1})  # a quarter of the declared median
    assert "severity_scale" in miscalibrated(study, posteriors(study, 20, priors))


def test_only_the_log_likelihood_catches_a_sampler_that_ignores_the_labels(study):
    truth, rng = from_prior(study)[0], np.random.default_rng(0)
    others = [rng.choice(np.delete(np.arange(STUDIES), s), 30, False) for s in range(STUDIES)]
    prior = [{name: x[some] for name, x in truth.items()} for some in others]
    assert miscalibrated(study, prior) - {"all together"} == {"log likelihood"}
