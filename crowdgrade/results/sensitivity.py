"""Which of the reported figures rest mainly on the priors, judged from the stored draws.

Each variable is turned into a score whose prior is standard normal. If that prior moved by one SD,
a figure would move by its covariance with the score. The squares of those moves, over
the figure's variance, add up to the *prior's share*. In a normal model it is the share of the
figure's precision that the prior supplies: one with no data, and near zero with many.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from crowdgrade.data.arrays import Floats
from crowdgrade.data.tallies import per_worker, spaced
from crowdgrade.data.wording import some
from crowdgrade.methods.bayesian import features_of
from crowdgrade.methods.exact_gold import expected_figures
from crowdgrade.models.reference.spec import ReferenceSpec
from crowdgrade.models.truth.spec import TRUST_LEVELS
from crowdgrade.models.truth.terms import Scale, Terms, Variables
from crowdgrade.results.for_arviz.labels import confusion_prior
from crowdgrade.storage.layout import Record
from crowdgrade.storage.truth_layout import unpack_truth

_MAINLY = 0.5
_CLEARLY = 0.75  # for one group of many, since each share has a Monte Carlo error near 0.1
_FEWEST_DRAWS, _MOST_DRAWS = 100, 400
SHARES = "the grades' shares"


def prior_share(figures: Floats, scores: Floats) -> Floats:
    """Return the prior's share of each of the ``figures``. Both arrays have a row for each draw."""
    n = len(figures)
    figures = ndtri(pd.DataFrame(figures).round(12).rank().to_numpy() / (n + 1))  # no heavy tails
    moves = figures.T @ scores / n
    noise = (figures**2).T @ (scores - scores.mean(axis=0)) ** 2 / n**2  # in each move's square
    return (moves**2 - noise).sum(axis=1)


def standard_scores(terms: Terms, draws: Variables) -> Floats:
    """Return each variable's score by (draw, variable)."""
    n = len(coefficients := terms.gather(draws).astype(float))
    scales = np.array([draws[scale.name] for scale in terms.scales]).reshape(-1, n).T
    own, heavy = (coefficients - terms.mean) / terms.sds(scales), np.isfinite(terms.df)
    own[:, heavy] = ndtri(stdtr(terms.df[heavy], own[:, heavy]).clip(1e-12, 1 - 1e-12))
    of_scales = (np.log(draws[x.name] / x.median) / x.sd for x in terms.scales)
    return np.column_stack([own, *of_scales])


def of_exact_grades(record: Record) -> list[str]:
    """Name such figures of a fit whose truth is one grade an item."""
    if "priors" not in record.settings or record.settings.get("replaced"):
        return []
    if record.truth == "crowd":
        prior = record.settings.get("priors", {}).get("prevalence", "item")
        n_items, n_grades = record.probabilities.shape
        named = [SHARES] * (prior != "item" and prior * n_grades > n_items)
        return named + _raters(record, confusion_prior(record).sum(axis=(1, 2)))
    return _second_stage(record) + _raters(record, len(record.ratings.scale))


def of_group_means(
    spec: ReferenceSpec, draws: Variables, names: pd.Index, plural: str = "groups"
) -> list[str]:
    """Name such figures of a fit with reference raters.

    The effects of single items, prompts and raters are the study's sampling error, and left out.
    """
    if len(draws["shift"]) < _FEWEST_DRAWS:
        return []
    terms = Terms(
        t for t in spec.location if t.dim == "group" or not isinstance(t.prior.scale, Scale)
    )
    return _leads(draws["group_mean"], standard_scores(terms, draws), names, plural)


def _second_stage(record: Record) -> list[str]:
    """The figures are those that the coefficients expect, without single items' sampling error."""
    names = record.metadata.group_names
    if record.truth == "prior":  # the caution about a shared bias covers it
        return []
    if np.mean(record.gold >= 0) > _MAINLY:  # the figures are then mostly a count of the gold
        return []
    spec, draws = unpack_truth(record.tree)
    draws = {name: x[spaced(len(x), _MOST_DRAWS)] for name, x in draws.items()}
    if len(draws["trust"]) < _FEWEST_DRAWS:
        return []
    scores = standard_scores(spec.terms, draws)
    if spec.trust:
        sd = np.sqrt(spec.trust_prior @ (TRUST_LEVELS - spec.trust) ** 2)
        scores = np.column_stack([scores, draws["trust"] / sd])
    one_chain = {name: x[None] for name, x in draws.items()}
    expected = expected_figures(features_of(record), spec, one_chain)
    shares = expected["expected_share"][0]
    # A grade that hardly occurs hardly varies, and so has no say.
    share = np.average(prior_share(shares, scores), weights=shares.var(axis=0) + 1e-300)
    named = [SHARES] * bool(share > _MAINLY)
    return named if names is None else named + _leads(expected["expected_mean"][0], scores, names)


def _leads(means: Floats, scores: Floats, names: pd.Index, plural: str = "groups") -> list[str]:
    """Judge each group's mean against the average group's, as comparisons take it."""
    leads = means - means.mean(axis=1, keepdims=True)
    if np.median(shares := prior_share(leads, scores)) > _MAINLY:
        return [f"the differences between the {plural}"]
    if not (resting := shares > _CLEARLY).any():
        return []
    return [f"the standing of {some(names[resting], 3)} among the {plural}"]


def _raters(record: Record, prior_labels: Floats | int) -> list[str]:
    """A confusion matrix's prior is worth so many labels, which a rater's own must outweigh."""
    labels = per_worker(record.ratings) + record.prior_counts.sum(axis=(1, 2))
    if record.ratings.anonymous or np.mean(prior_labels > labels) <= _MAINLY:
        return []
    return ["most raters' accuracy and bias"]


def caution(figures: Iterable[str]) -> list[str]:
    """Put the names of such figures in a sentence, if there are any."""
    if not (named := "; ".join(figures)):
        return []
    return [
        f"These rest more on the priors than on the data, so other priors would move them: {named}."
    ]
