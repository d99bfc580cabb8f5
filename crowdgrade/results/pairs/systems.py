"""The tables of systems, of each against each other, and of the pairs that were shown."""

import numpy as np
import pandas as pd
from scipy.special import expit

from crowdgrade.data.arrays import Floats
from crowdgrade.data.pairs import wins
from crowdgrade.data.ratings import keep_labels
from crowdgrade.data.tallies import per_item
from crowdgrade.models.pairs.win_probabilities import against_others, round_robin
from crowdgrade.results.groups import contrast_table
from crowdgrade.results.pairs.parts import PairParts
from crowdgrade.results.workers import with_interval


def system_table(parts: PairParts) -> pd.DataFrame:
    """Tabulate systems, under the columns of any table of groups and then their ratings."""
    (shares, means), sides = parts.groups, parts.features.systems
    ranks = (-means).argsort(axis=1).argsort(axis=1) + 1
    won, tied = parts.record_of(judges=parts.judged)
    with np.errstate(invalid="ignore"):
        record = (won + tied / 2).sum(axis=1) / (won + won.T + tied).sum(axis=1)
    columns = {
        "items": np.bincount(sides.ravel(), minlength=parts.n),
        "mean": means.mean(axis=0),
        **dict(zip(("lower", "upper"), parts.level.ends(means), strict=True)),
        "rank_lower": np.quantile(ranks, parts.level.tails[0], axis=0, method="lower"),
        "rank_upper": np.quantile(ranks, parts.level.tails[1], axis=0, method="higher"),
        "rank": (-means.mean(axis=0)).argsort(kind="stable").argsort() + 1,
        "mean_label": record,
        **with_interval("favour", _favour(parts), parts.level),
        "gold": np.bincount(sides[:, parts.checked].ravel(), minlength=parts.n),
    }
    for k, outcome in enumerate(["loss", "tie", "win"]):
        columns |= with_interval(f"share_{outcome}", shares[..., k], parts.level)
    columns |= with_interval("rating", parts.posterior["rating"], parts.level)
    return pd.DataFrame(columns, parts.pairs.systems)


def _favour(parts: PairParts) -> Floats:
    """Draw each judged system's chance by the judges, less that by the reference raters."""
    favour = np.full(parts.groups.means.shape, np.nan)
    if parts.judged:
        judges = parts.features.judges
        seen = np.unique(parts.features.systems[:, judges.item])
        theirs = expit(judges.strengths[seen, :1] - judges.strengths[seen, 0])
        ours = [against_others(round_robin(x, parts.n)[np.ix_(seen, seen)]) for x in parts.each]
        favour[:, seen] = against_others(theirs) - ours
    return favour


def matchup_table(parts: PairParts) -> pd.DataFrame:
    """Add to the contrasts the group's chance against the other, and its record with people."""
    table, systems = contrast_table(parts), parts.pairs.systems
    ours, theirs = (systems.get_indexer(table[side]) for side in ("group", "other"))
    lower, upper = (round_robin(x, parts.n) for x in parts.level.ends(parts.each))
    ahead = round_robin((parts.each > 0.5).mean(axis=0), parts.n)
    won, tied = parts.record_of(judges=False)
    columns = {
        "chance": parts.table,
        "chance_lower": np.minimum(lower, upper),
        "chance_upper": np.maximum(lower, upper),
        "p_beats": ahead,
        "wins": won,
        "ties": tied,
        "losses": won.T,
    }
    return table.assign(**{name: x[ours, theirs] for name, x in columns.items()})


def shown_table(parts: PairParts) -> pd.DataFrame:
    """List the pairs as they were shown, with the second's share of the wins by each kind."""
    pairs, ratings = parts.pairs, parts.record.ratings
    columns = {} if pairs.prompts is None else {"prompt": pairs.prompts[pairs.prompt]}
    columns |= {"first": pairs.systems[pairs.first], "second": pairs.systems[pairs.second]}
    for kind, keep in [
        ("reference", ~parts.features.is_judged),
        ("judge", parts.features.is_judged),
    ]:
        n = per_item(some := keep_labels(ratings, keep)).astype(int)
        with np.errstate(invalid="ignore"):
            share = per_item(some, wins(pairs.fine[keep])) / n
        columns |= {f"{kind}_labels": n, f"{kind}_share": share}
    return pd.DataFrame(columns, ratings.items)
