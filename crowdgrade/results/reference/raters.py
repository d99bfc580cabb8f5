"""The table of raters, where the truth is what reference raters would say."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from crowdgrade.data.arrays import Floats
from crowdgrade.data.tallies import per_worker, spaced
from crowdgrade.results.reference.items import unlearned
from crowdgrade.results.reference.parts import ReferenceParts
from crowdgrade.results.workers import with_interval, worker_table
from crowdgrade.storage.layout import unpack_consensus

_TYPICAL = (np.arange(8) + 0.5) / 8  # the quantiles of the latent scores that stand for all items
_SOME_ITEMS = 5000
INCONSISTENT = 2 / 3  # half as noisy again as a typical rater


def rater_table(parts: ReferenceParts) -> pd.DataFrame:
    """Tabulate raters against the reference population. Judges have no severity or consistency."""
    record, draws, raters = parts.record, parts.model.draws, parts.model.features.raters
    some, modelled = spaced(len(draws["shift"]), len(parts.draws.bias)), "severity" in draws
    bias = _recorded_bias(parts)[some]
    if modelled:
        bias[:, raters] = _modelled_bias(parts, some)
    table = worker_table(
        record.ratings,
        parts.draws._replace(bias=bias),
        unpack_consensus(record.tree),
        record.gold,
        record.probabilities,
        parts.level,
        average=parts.is_reference,
        modelled=parts.is_reference & modelled,
    )
    severity = draws["severity"] if modelled else unlearned(parts, "severity")
    consistency = draws["log_consistency"] if modelled else unlearned(parts, "consistency")
    columns = with_interval("consistency", np.exp(consistency), parts.level)
    columns |= with_interval("severity", severity, parts.level)
    table = table.join(pd.DataFrame(columns, record.ratings.workers[raters], dtype=float))
    erratic = (table["consistency"] <= INCONSISTENT) & (table["consistency_upper"] < 1)
    return table.assign(inconsistent=erratic)


def _recorded_bias(parts: ReferenceParts) -> Floats:
    """Return each worker's mean label less their items' scores, in grades, by (draw, worker)."""
    ratings, n = parts.record.ratings, per_worker(parts.record.ratings)
    where, shape = (ratings.worker_codes, ratings.item_codes), (len(n), len(ratings.items))
    rated = sparse.csr_array(((1 / n[ratings.worker_codes]).astype(np.float32), where), shape)
    step = np.diff(parts.values)
    if np.allclose(step, step[0]):
        positions = (parts.model.draws["score"] - parts.values[0].item()) / step[0].item()
    else:
        positions = parts.items.expect(parts.population, np.arange(len(parts.values)))
    return per_worker(ratings, ratings.grade_codes * 1.0) / n - (rated @ positions.T).T


def _modelled_bias(parts: ReferenceParts, some: np.ndarray) -> Floats:
    """Return what each reference rater would give new items, less what the population would."""
    draws, population = parts.model.draws, parts.population[some]
    latent = parts.items.latent[some][:, spaced(parts.items.latent.shape[1], _SOME_ITEMS)]
    latent = np.quantile(latent, _TYPICAL, axis=1).T.astype(np.float32)
    severity, boundaries = draws["severity"][some], draws["boundaries"][some].astype(np.float32)
    stretch = np.exp(draws["log_stretch"][some]) if "log_stretch" in draws else 1.0
    noise = np.sqrt(np.exp(-2 * draws["log_consistency"][some]) + population.interaction)
    own = sum(
        ndtr((item[:, None] - severity - stretch * cut[:, None]) / noise)
        for item in latent.T
        for cut in boundaries.T
    )
    usual = population.expect(np.arange(len(parts.values)), latent, 1.0)
    return own / len(_TYPICAL) - usual.mean(axis=1, keepdims=True)
