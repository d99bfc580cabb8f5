"""What correct gold that is not random does to the other items, and how often it is noticed.

python benchmarks/chosen_gold.py [alarms] [noticed] [harm] [one_group]
"""

import itertools
import sys
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import CROWD, draw_gold, print_table, score, sets_with_gold

import crowdgrade as cg
from crowdgrade.models.truth.selection import signs_of_choice

N_GOLD, DRAWS = 60, 10
SHORT = {"draws": 50, "tune": 30, "chains": 2, "cores": 1, "progressbar": False}
RATERS = {"good": (0.3, 0.0), "weak": (1.0, 0.0), "weak and harsh": (1.0, -1.0)}  # noise, bias
TRUTHS = {
    "balanced": ([0.5] * 2, [0.2] * 5),
    "95% top grade": ([0.05, 0.95], [0.0125] * 4 + [0.95]),
    "only the ends": ([0.3, 0, 0.7], [0.5, 0, 0, 0, 0.5]),
}


def groups_of(name: str, ratings: cg.Ratings) -> pd.Series | None:
    if not (file := CROWD / name / "groups.csv").exists():
        return None
    groups = pd.read_csv(file, dtype=str).set_index("item")["group"]
    return groups[ratings.items.astype(str)].set_axis(ratings.items)


def choices(name: str, data: cg.datasets.Dataset, n: int) -> Iterator[tuple[str, int, pd.Series]]:
    """Yield some draws of up to ``n`` correct gold items for each usual way to choose them."""
    truth, scale = data.gold, data.ratings.scale
    votes = cg.fit(data.ratings, model="majority").probabilities.loc[truth.index]
    ends, agreement = truth.isin(scale[[0, -1]]), votes.max(axis=1)
    pools = {
        "easy": truth[agreement[votes.idxmax(axis=1) == truth].nlargest(2 * n).index],
        "disputed": truth[agreement.nsmallest(2 * n).index],
        "the ends": truth[ends],
        "upper two": truth[truth.isin(scale[-2:])],
        "lower two": truth[truth.isin(scale[:2])],
        "top grade": truth[truth == scale[-1]],
        "second grade": truth[truth == scale[1]],
    }
    for seed in range(DRAWS):
        for kind, pool in pools.items():
            if len(pool) >= n / 2:
                yield kind, seed, draw_gold(pool, min(n, len(pool)), name, seed)
        shuffled = draw_gold(truth, len(truth), name, seed)
        yield "quota", seed, shuffled.groupby(shuffled).head(n // len(scale))
        # An item at either end is six times as likely to be picked.
        waits = np.random.default_rng(seed).exponential(size=len(truth)) / (1 + 5 * ends)
        yield "mostly the ends", seed, truth[waits.nsmallest(n).index]


def is_noticed(ratings: cg.Ratings, gold: pd.Series, groups: pd.Series | None) -> bool:
    codes = np.full(len(ratings.items), -1)
    codes[ratings.items.get_indexer(gold.index)] = ratings.scale.get_indexer(gold)
    group = None if groups is None else pd.factorize(groups)[0]
    return signs_of_choice(ratings, codes, group) is not None


def simulated(shares: list[float], raters: str) -> tuple[cg.Ratings, pd.Series, pd.Series]:
    """Three labels on each of 1,000 items, in groups of 500, 300 and 200 with differential bias."""
    rng, (noise, bias) = np.random.default_rng(len(shares)), RATERS[raters]
    truth = rng.choice(len(shares), 1000, p=shares)
    group, item = np.repeat([0, 1, 2], [500, 300, 200]), np.arange(1000).repeat(3)
    seen = truth[item] + bias + noise * rng.normal(0.2 * (group[item] - 1))
    label = np.rint(seen).clip(0, len(shares) - 1).astype(int)
    labels = pd.DataFrame({"item": item, "worker": np.arange(3000) % 10, "label": label})
    return cg.read_ratings(labels, range(len(shares))), pd.Series(truth), pd.Series(group)


def designs() -> Iterator[tuple[str, cg.Ratings, pd.Series, pd.Series | None]]:
    for truth, raters in itertools.product(TRUTHS, RATERS):
        for shares in TRUTHS[truth]:
            yield f"{truth}, {raters} raters", *simulated(shares, raters)
    for name, data in sets_with_gold().items():
        if len(data.gold) > 0.99 * len(data.ratings.items):
            yield "real sets", data.ratings, data.gold, groups_of(name, data.ratings)


def alarms() -> None:
    rng, rows = np.random.default_rng(0), []
    for name, ratings, truth, groups in designs():
        fit = cg.fit(ratings, model="majority", groups=groups)
        for n, seed in itertools.product(
            [x for x in (10, 30, 100) if x < len(truth)], range(DRAWS)
        ):
            shuffled = truth.sample(frac=1, random_state=rng)
            picks = {"simple": shuffled[:n]}
            picks["suggested"] = truth.reindex(fit.suggest_gold(n, seed)).dropna()
            if groups is not None:
                order, its = rng.permutation(groups.unique()), groups[shuffled.index]
                picks["one group"] = shuffled[its == order[0]][:n]
                picks["some groups"] = shuffled[its.isin(order[: max(2, len(order) // 4)])][:n]
                picks["equal numbers"] = shuffled.groupby(its).head(-(-n // len(order)))
            rows += [(name, way, is_noticed(ratings, x, groups)) for way, x in picks.items()]
    table = pd.DataFrame(rows, columns=["design", "way", "alarm"])
    rates = table.pivot_table("alarm", "design", "way", sort=False)
    print_table("The share of random gold that is taken as chosen", rates)


def noticed() -> None:
    rows = []
    for (name, data), n in itertools.product(sets_with_gold(150).items(), (20, N_GOLD)):
        groups = groups_of(name, data.ratings)
        for kind, _, gold in choices(name, data, n):
            rows.append((name, n, kind, is_noticed(data.ratings, gold, groups)))
    table = pd.DataFrame(rows, columns=["set", "n", "kind", "noticed"])
    for by, part in (("n", table), ("set", table[table["n"] == N_GOLD])):
        rates = part.pivot_table("noticed", by, "kind", sort=False)
        print_table("The share of chosen gold that is noticed", rates, 2)


def costs(
    data: cg.datasets.Dataset,
    groups: pd.Series | None,
    golds: dict[str, tuple[pd.Series, pd.Index]],
) -> Iterator[tuple[str, float, str]]:
    """Yield the rise in some items' MAE over the fit without gold, as a share of the vote's MAE."""
    blind = cg.fit(data.ratings, groups=groups, **SHORT).probabilities
    vote = cg.fit(data.ratings, model="majority").probabilities
    for kind, (gold, unscored) in golds.items():
        fit, rest = cg.fit(data.ratings, gold, groups=groups, **SHORT), data.gold.drop(unscored)
        after, before = (score(p, rest, "median")["l1"] for p in (fit.probabilities, blind))
        yield kind, (after - before) / score(vote, rest)["l1"], fit.settings["gold_selection"]


def harm() -> None:
    rows = {}
    for name, data in sets_with_gold(150).items():
        if len(data.ratings) < 30_000:
            golds = {k: (x, x.index) for k, seed, x in choices(name, data, N_GOLD) if seed == 0}
            found = costs(data, groups_of(name, data.ratings), golds)
            rows[name] = {k: f"{x:+.2f}" + "*" * (taken == "random") for k, x, taken in found}
    print_table("The rise in MAE ÷ the vote's (*: taken as random)", pd.DataFrame(rows).T)


def one_group() -> None:
    rows = []
    for name, data in sets_with_gold().items():
        if (groups := groups_of(name, data.ratings)) is not None:
            some = groups.drop_duplicates().sample(5, random_state=0)
            truths = {group: data.gold[groups[groups == group].index] for group in some}
            golds = {
                g: (draw_gold(x, min(N_GOLD, len(x)), name, 0), x.index) for g, x in truths.items()
            }
            rows += [(name, x) for _, x, _ in costs(data, groups, golds)]
    table = pd.DataFrame(rows, columns=["set", "rise"]).groupby("set")["rise"].agg(["mean", "max"])
    print_table("Random gold in one group: the rise in the others' MAE ÷ the vote's", table, 2)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Do not rely on|The intervals of majority")
    for job in (alarms, noticed, harm, one_group):
        if job.__name__ in sys.argv[1:] or not sys.argv[1:]:
            job()
