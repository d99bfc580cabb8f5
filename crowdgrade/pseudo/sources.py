"""Noisy qrels as predictors of the human judgments.

The relevance model is first fitted to a source's own labels. Its fitted log odds carry the source's
effects of systems and topics, and impute the labels that it did not give. Labels and log odds then
predict the human judgments, which decide how much each counts. The labels never count as
observations of the truth, so thousands of them cannot outvote a few people.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr

from crowdgrade.data.arrays import Floats
from crowdgrade.data.wording import quote
from crowdgrade.pseudo.levels import GradeLevels
from crowdgrade.pseudo.relevance import Predictors, RelevanceModel

# The prior mean and SD of each coefficient, in log odds. Several sources share them.
_LABEL = (4.5, 3.0)  # from a source's lowest label to its highest
_FITTED = (0.5, 0.25)
_UNLABELLED = (-2.0, 2.0)  # documents are labelled because they are promising
_CORRELATION_SD = 0.2  # between the consensus and the labels of a source that knows something
_N_PREDICTORS = 3


class Source(NamedTuple):
    """One judge's label for each candidate, NaN if it gave none, and where relevance starts."""

    name: str
    label: Floats
    cut: float


class Evidence(NamedTuple):
    """The predictors with those of the sources added, and each one's weight in the prior mean."""

    predictors: Predictors
    sources: tuple[Source, ...]
    mixture: Floats

    def weights(self, shared: Floats) -> Floats:
        """For each source, the change in log odds from its lowest label to its highest."""
        last = self.predictors.overall.shape[1]
        own = shared[last - _N_PREDICTORS * len(self.sources) : last : _N_PREDICTORS]
        return _LABEL[0] * self.mixture + _LABEL[1] * own / np.sqrt(len(self.sources))


def weigh_sources(known: Predictors, sources: tuple[Source, ...], notes: list[str]) -> Evidence:
    """Start from the sources, or from the consensus as far as they look like noise."""
    bayes_factors = np.array([_bayes_factor(known, source) for source in sources])
    mixture = bayes_factors / max(1, bayes_factors.sum())
    offset, columns = (1 - mixture.sum()) * known.offset, []
    for source, share in zip(sources, mixture, strict=True):
        label, log_odds = _imputed(known, source)
        unlabelled = np.isnan(source.label)
        offset += share * (_LABEL[0] * label + _FITTED[0] * log_odds + _UNLABELLED[0] * unlabelled)
        own = _LABEL[1] * label, _FITTED[1] * log_odds, _UNLABELLED[1] * unlabelled
        columns += [column / np.sqrt(len(sources)) for column in own]
    notes += [
        f"The labels of {quote(source.name)} are no higher for documents that systems rank high. "
        "They may be random or reversed, and count for little unless judgments bear them out."
        for source, factor in zip(sources, bayes_factors, strict=True)
        if factor < 1 / 3
    ]
    overall = np.column_stack([known.overall, *columns])
    return Evidence(known._replace(offset=offset, overall=overall), sources, mixture)


def _imputed(known: Predictors, source: Source) -> tuple[Floats, Floats]:
    """Labels from −½ to ½, with 0 at the cut and none missing, and the log odds of a yes."""
    labelled, says_yes = ~np.isnan(source.label), source.label >= source.cut
    binary = np.where(labelled, says_yes, np.nan)
    model = RelevanceModel.fit(known, binary, GradeLevels.of(binary[labelled], 1))
    log_odds = model.log_odds(model.posterior.mode)
    scale = np.array([np.nanmin(source.label), source.cut, np.nanmax(source.label)])
    label = np.interp(source.label, scale, (-0.5, 0, 0.5))
    no, yes = label[labelled & ~says_yes].mean(), label[says_yes].mean()
    return np.where(labelled, label, no + (yes - no) * expit(log_odds)), log_odds


def _bayes_factor(known: Predictors, source: Source) -> float:
    """The Bayes factor, up to 1, for labels that rise with the consensus against random ones."""
    rows = np.flatnonzero(~np.isnan(source.label))
    _, topic, size = np.unique(known.topic[rows], return_inverse=True, return_counts=True)
    label, consensus = (
        values - (np.bincount(topic, values) / size)[topic]
        for values in (source.label[rows], known.offset[rows])
    )
    if (spread := np.sqrt((label @ label) * (consensus @ consensus))) < 1e-9:
        return 1.0
    degrees_of_freedom = len(rows) - len(size)
    inflation = 1 + degrees_of_freedom * _CORRELATION_SD**2
    z = label @ consensus / spread * np.sqrt(degrees_of_freedom * (1 - 1 / inflation))
    return float(np.exp(min(0, np.log(2 / np.sqrt(inflation)) + z**2 / 2 + log_ndtr(z))))
