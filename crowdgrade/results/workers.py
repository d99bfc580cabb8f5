"""The table of workers, and their confusion matrices."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri, stdtrit

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.duplicates import near_duplicates
from crowdgrade.data.level import Level
from crowdgrade.data.ratings import Ratings
from crowdgrade.data.tallies import per_item, per_worker
from crowdgrade.methods.draws import Draws
from crowdgrade.models.consensus import Consensus

_FEWEST_LABELS = 10  # for a flag


def worker_table(
    ratings: Ratings,
    draws: Draws,
    consensus: Consensus,
    gold: Ints,
    truth: Floats | None,
    level: Level,
    *,
    average: Bools | bool = True,
    modelled: Bools | bool = False,
) -> pd.DataFrame:
    """Tabulate workers. Accuracy and bias are those to expect on a random item of this data set.

    An error in the truth moves all workers' figures together. It largely cancels in the relative
    ones, which are differences from the average rater, weighted by labels. Those compare
    raters, so they are for new items. If the draws are only for the items at hand, give these
    items' probabilities as ``truth``, and their sampling error is added.

    Only the workers marked in ``average`` make up the average rater. The bias of those marked as
    ``modelled`` is for new items already.
    """
    n_labels = per_worker(ratings)
    table = pd.DataFrame({"labels": n_labels.astype(int)}, index=ratings.workers)
    figures = {"accuracy": draws.accuracy, "bias": draws.bias}
    for name, values in figures.items():
        table = table.assign(**with_interval(name, values, level))

    agreement, compared = _agreement_with_others(ratings, consensus)
    table["agreement"] = np.where(compared >= 3, agreement, np.nan)
    table["spammer"], table["reversed"] = _flags(agreement, compared)
    closest = near_duplicates(ratings).sort_values("shared", kind="stable")
    twins = dict(zip(closest["worker"], ratings.workers[closest["twin"]], strict=True))
    table["duplicate_of"] = pd.Series(map(twins.get, range(len(table))), table.index, dtype=object)

    relative: dict[str, Floats] = {}
    for name, values in figures.items():
        usual = np.average(values, axis=1, weights=n_labels * average, keepdims=True)
        relative |= with_interval(f"relative_{name}", values - usual, level)
    if truth is not None:
        scores = {
            "accuracy": truth[ratings.item_codes, ratings.grade_codes],
            "bias": ratings.grade_codes - (truth @ np.arange(truth.shape[1]))[ratings.item_codes],
        }
        for name, score in scores.items():
            error = np.where(
                modelled & (name == "bias"), 0.0, _sampling_error(ratings, score, level)
            )
            relative |= _widened(relative, f"relative_{name}", error)
    bias, least = relative["relative_bias"], notable_bias(len(ratings.scale))
    in_earnest = ~table["spammer"] & ~table["reversed"] & (n_labels >= _FEWEST_LABELS)
    given = gold[ratings.item_codes]
    tested, right = (
        per_worker(ratings, x * 1.0) for x in (given >= 0, given == ratings.grade_codes)
    )
    return table.assign(
        harsh=in_earnest & (bias <= -least) & (relative["relative_bias_upper"] < -least / 2),
        lenient=in_earnest & (bias >= least) & (relative["relative_bias_lower"] > least / 2),
        **relative,
        gold_labels=tested.astype(int),
        gold_accuracy=np.where(tested > 0, right / tested.clip(1), np.nan),
    )


def with_interval(name: str, draws: Floats, level: Level) -> dict[str, Floats]:
    """Return the columns for the mean of some draws, and for its interval."""
    lower, upper = level.ends(draws)
    return {name: draws.mean(axis=0, dtype=float), f"{name}_lower": lower, f"{name}_upper": upper}


def notable_bias(n_grades: int) -> float:
    """Return the bias worth a flag: a tenth of the scale, and at least a quarter of a grade."""
    return max(0.25, (n_grades - 1) / 10)


def confusion_table(
    ratings: Ratings, confusion: Floats, counts: Floats, level: Level
) -> pd.DataFrame:
    """Tabulate draws of the confusion matrices, with a row for each worker, grade and label."""
    lower, upper = level.ends(confusion)
    mean = confusion.mean(axis=0, dtype=float)
    columns = {
        "probability": mean / mean.sum(axis=2, keepdims=True),  # the draws are stored rounded
        "lower": lower,
        "upper": upper,
        "count": counts,
    }
    axes = [ratings.workers, ratings.scale, ratings.scale.rename("label")]
    codes = np.indices(counts.shape).reshape(3, -1)
    index = pd.MultiIndex(axes, codes, names=[axis.name for axis in axes])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)


def _sampling_error(ratings: Ratings, scores: Floats, level: Level) -> Floats:
    """Return how far, at a level, other items would move each rater's mean score less the average.

    Items are the units of sampling, so what an item does to all of its raters cancels. The draws
    already allow for the share of the items that a rater did not rate, and this is the rest.
    """
    n, worker = per_worker(ratings).clip(1), ratings.worker_codes
    moves = (scores - (per_worker(ratings, scores) / n)[worker]) / n[worker]
    shape = len(ratings.items), len(ratings.workers)
    own = sparse.csr_array((moves, (ratings.item_codes, worker)), shape=shape)
    common = per_item(ratings, scores - scores.mean()) / len(ratings)
    variance = (own.power(2).sum(axis=0) - 2 * common @ own + common @ common).clip(0)
    rated = np.bincount(own.indices, minlength=shape[1])
    df = (rated - 1).clip(1)
    return stdtrit(df, level.tails[1]) * np.sqrt(variance * rated / df * rated / shape[0])


def _widened(columns: dict[str, Floats], name: str, half_width: Floats) -> dict[str, Floats]:
    """Return the ends of an interval to which an independent error is added."""
    mean = columns[name]
    return {
        end: mean + side * np.hypot(columns[end] - mean, half_width)
        for end, side in ((f"{name}_lower", -1), (f"{name}_upper", 1))
    }


def _agreement_with_others(ratings: Ratings, consensus: Consensus) -> tuple[Floats, Floats]:
    """Correlate each worker's labels with the weighted mean of the other workers' on each item.

    Also returns the number of labels that had others to compare with.
    """
    label, weight = ratings.grade_codes.astype(float), consensus.precision[ratings.worker_codes]
    keys = ratings.item_codes.astype(np.int64) * len(ratings.workers) + ratings.worker_codes
    pair = np.cumsum(np.diff(keys, prepend=keys[0]) != 0)

    def of_others(values: Floats) -> Floats:
        return per_item(ratings, values)[ratings.item_codes] - np.bincount(pair, values)[pair]

    usable = (of_others(np.ones(len(label))) > 0) * 1.0
    others = of_others(weight * consensus.upright(ratings).grade_codes) / of_others(weight).clip(
        1e-12
    )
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
    Where even good workers' agreement is under a third, as when most items have one grade, it
    depends too much on who got the rare items to mark anyone as a spammer.
    """
    tested = compared >= _FEWEST_LABELS
    if not tested.any():
        return tested, tested
    good = np.quantile(agreement[tested], 0.75, weights=compared[tested], method="inverted_cdf")
    fisher, error = np.arctanh(agreement * (1 - 1e-9)), 1 / np.sqrt((compared - 3).clip(1))
    backwards = tested & (agreement < -good / 3) & (fisher + ndtri(0.999) * error < 0)
    poor = (agreement < good / 3) & (np.tanh(fisher + ndtri(0.95) * error) < good) & (good > 1 / 3)
    return tested & poor & ~backwards, backwards
