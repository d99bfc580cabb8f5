"""The table of workers, and their confusion matrices."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from crowdgrade.data.arrays import Bools, Floats
from crowdgrade.data.duplicates import near_duplicates
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_item, per_worker
from crowdgrade.models.decisions import COVERAGE

TAILS = ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
_FEWEST_LABELS = 10  # for a flag


def worker_table(
    ratings: Ratings, confusion: Floats, shares: Floats, precision: Floats
) -> pd.DataFrame:
    """Tabulate workers from draws of their confusion matrices and of the grade shares.

    Accuracy and bias are those to expect on a random item of this data set, so they do not depend
    on which items a worker happened to get.
    """
    grades, shares = np.arange(len(ratings.scale)), shares.astype(confusion.dtype)
    offsets = (grades - grades[:, None]).astype(confusion.dtype)
    draws = {
        "accuracy": np.einsum("sjkk,sk->sj", confusion, shares),
        "bias": np.einsum("sjkd,skd->sj", confusion, shares[:, :, None] * offsets),
    }
    table = pd.DataFrame({"labels": per_worker(ratings).astype(int)}, index=ratings.workers)
    for name, values in draws.items():
        table[name] = values.mean(axis=0, dtype=float)
        table[f"{name}_lower"], table[f"{name}_upper"] = np.quantile(values, TAILS, axis=0)

    agreement, compared = _agreement_with_others(ratings, precision)
    table["agreement"] = np.where(compared >= 3, agreement, np.nan)
    table["spammer"], table["reversed"] = _flags(agreement, compared)
    closest = near_duplicates(ratings).sort_values("shared", kind="stable")
    twins = dict(zip(closest["worker"], ratings.workers[closest["twin"]], strict=True))
    table["duplicate_of"] = pd.Series(map(twins.get, range(len(table))), table.index, dtype=object)
    least = notable_bias(len(grades))
    in_earnest = ~table["spammer"] & ~table["reversed"] & (table["labels"] >= _FEWEST_LABELS)
    table["harsh"] = in_earnest & (table["bias"] <= -least) & (table["bias_upper"] < -least / 2)
    table["lenient"] = in_earnest & (table["bias"] >= least) & (table["bias_lower"] > least / 2)
    return table


def notable_bias(n_grades: int) -> float:
    """Return the bias worth a flag: a tenth of the scale, and at least a quarter of a grade."""
    return max(0.25, (n_grades - 1) / 10)


def confusion_table(ratings: Ratings, confusion: Floats, counts: Floats) -> pd.DataFrame:
    """Tabulate draws of the confusion matrices, with a row for each worker, grade and label."""
    lower, upper = np.quantile(confusion, TAILS, axis=0)
    columns = {
        "probability": confusion.mean(axis=0, dtype=float),
        "lower": lower,
        "upper": upper,
        "count": counts,
    }
    levels = [ratings.workers, ratings.scale, ratings.scale.rename("label")]
    codes = np.indices(counts.shape).reshape(3, -1)
    index = pd.MultiIndex(levels, codes, names=[level.name for level in levels])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def _agreement_with_others(ratings: Ratings, precision: Floats) -> tuple[Floats, Floats]:
    """Correlate each worker's labels with the weighted mean of the other workers' on each item.

    Also returns the number of labels that had others to compare with.
    """
    label, weight = ratings.grade_codes.astype(float), precision[ratings.worker_codes]
    keys = ratings.item_codes.astype(np.int64) * len(ratings.workers) + ratings.worker_codes
    pair = np.cumsum(np.diff(keys, prepend=keys[0]) != 0)

    def of_others(values: Floats) -> Floats:
        return per_item(ratings, values)[ratings.item_codes] - np.bincount(pair, values)[pair]

    usable = (of_others(np.ones(len(label))) > 0) * 1.0
    others = of_others(weight * label) / of_others(weight).clip(1e-12)
    n = per_worker(ratings, usable)
    x, y = (
        usable * (v - (per_worker(ratings, usable * v) / n.clip(1))[ratings.worker_codes])
        for v in (label, others)
    )
    spread_x, spread_y = per_worker(ratings, x * x), per_worker(ratings, y * y)
    correlation = per_worker(ratings, x * y) / np.sqrt(spread_x * spread_y).clip(1e-9)
    return correlation.clip(-1, 1), np.where(spread_y > 1e-6, n, 0)


def _flags(agreement: Floats, compared: Floats) -> tuple[Bools, Bools]:
    """Flag spammers and reversed scales, against the agreement that this task allows.

    A spammer has under a third of a good worker's agreement, and less than all of it with 95%
    confidence. A reversed scale has as much below zero, and is negative with 99.9% confidence.
    """
    tested = compared >= _FEWEST_LABELS
    if not tested.any():
        return tested, tested
    good = np.quantile(agreement[tested], 0.75, weights=compared[tested], method="inverted_cdf")
    fisher, error = np.arctanh(agreement * (1 - 1e-9)), 1 / np.sqrt((compared - 3).clip(1))
    backwards = tested & (agreement < -good / 3) & (fisher + ndtri(0.999) * error < 0)
    poor = (agreement < good / 3) & (np.tanh(fisher + ndtri(0.95) * error) < good)
    return tested & poor & ~backwards, backwards
