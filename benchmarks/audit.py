"""Audits from 100 rated items, against what the people said of the items that were held back.

    python benchmarks/audit.py [items] [groups] [null] [--seeds 40] [--fits 3]

`items` needs no chains. `groups` audits `--fits` default fits of each set. docs/audit.md has the
method.
"""

import argparse
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
from common import CROWD, print_table
from reference_accuracy import load, sets

import crowdgrade as cg
from crowdgrade.data.groupings import NAME_OF
from crowdgrade.data.level import Level
from crowdgrade.data.metadata import Grouping, ItemMetadata
from crowdgrade.data.ratings import keep_labels
from crowdgrade.results.audit.items import NEARLY
from crowdgrade.results.audit.table import LITTLE, SOME, audit_table
from crowdgrade.results.ppi import ppi_means

RATED = 100
FIGURES = ["agreement", "constant_agreement", "correlation", "people_correlation", "saves"]
WITH_GOLD = ["hanna_coherence", "hanna_empathy", "hanna_relevance", "llmjudge_dl23"]
SETS = [*sets("mixed"), *(f"crowd/{name}" for name in [*WITH_GOLD, "cebab_stars", "summeval"])]


@cache
def sides(name: str) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, pd.Series]]:
    """Return the judges' labels, the people's or the gold, and any groups and prompts."""
    labels, metadata = load(name)
    if "kind" in labels:
        people, judges = (x.drop(columns="kind") for _, x in labels.groupby("kind"))
        return judges, people, metadata
    return labels, pd.read_csv(CROWD.parent / name / "gold.csv").assign(worker="gold"), metadata


def rated_sample(people: pd.DataFrame, n: int, each: int, seed: int) -> pd.DataFrame:
    items = np.random.default_rng(seed).permutation(people["item"].unique())[:n]
    chosen = people[people["item"].isin(items)]
    return chosen.sample(frac=1, random_state=seed).groupby("item").head(each)


def fit_study(judges: pd.DataFrame | None, people: pd.DataFrame, **settings: object) -> cg.Fit:
    settings |= {"cores": 1, "progressbar": False}
    if judges is None:
        return cg.fit(people, reference="all", **settings)
    if (people["worker"] == "gold").all():
        return cg.fit(judges, people[["item", "label"]], gold_selection="random", **settings)
    return cg.fit(judges, reference=people, **settings)


def quick_audit(judges: pd.DataFrame, people: pd.DataFrame, metadata: dict) -> pd.DataFrame:
    """Audit without a fit, which only the figures about groups need."""
    both = pd.concat([judges[judges["item"].isin(people["item"])], people], ignore_index=True)
    ratings = cg.read_ratings(both, range(1, both["label"].max() + 1))
    human = ratings.workers.isin(people["worker"])[ratings.worker_codes]
    codes = {NAME_OF[k]: pd.factorize(v[ratings.items])[0] for k, v in metadata.items()}
    found = ItemMetadata({name: Grouping.of(x) for name, x in codes.items()})
    gold = np.array([(people["worker"] == "gold").all() - 1])
    record = SimpleNamespace(ratings=ratings, metadata=found, gold=gold, settings={}, level=Level())
    ours, theirs = (keep_labels(ratings, keep) for keep in (human, ~human))
    return audit_table(record, ours, theirs, None, pd.DataFrame())


def plain_figures(judges: pd.DataFrame, people: pd.DataFrame, metadata: dict) -> pd.DataFrame:
    """Compute each figure directly, by joining every judge's label to every person's."""
    two = people.merge(people, on="item").query("worker_x != worker_y")
    bar = two["label_x"].corr(two["label_y"]) if len(two) else np.nan
    rows = {}
    for judge, own in judges.merge(people, on="item").groupby("worker_x"):
        pair = own[["label_x", "label_y"]]
        group = own["item"].map(metadata["groups"]) if metadata else np.zeros(len(own))
        within = pair - pair.groupby(group).transform("mean")
        rows[judge] = {
            "agreement": (own["label_x"] == own["label_y"]).mean(),
            "constant_agreement": own["label_y"].value_counts(normalize=True).max(),
            "correlation": np.nan_to_num(pair.corr().iloc[0, 1]),
            "people_correlation": bar,
            "saves": np.nan_to_num(within.corr().iloc[0, 1]) ** 2,
        }
    return pd.DataFrame(rows).T


def borne_out(standing: pd.Series, truth: pd.DataFrame) -> pd.Series:
    """Say whether what each standing claims is so."""
    bar, useful = NEARLY * truth["people_correlation"].fillna(1), truth["saves"] > SOME
    claims = {
        "replaces": useful & (truth["correlation"] > bar),
        "helps": useful & (truth["correlation"] > 0),
        "weak": truth["saves"] < LITTLE,
        "reversed": truth["correlation"] < 0,
    }
    return pd.Series({j: claims[s][j] for j, s in standing.items() if s in claims}, dtype=float)


def items(given: argparse.Namespace) -> None:
    rows = []
    for name in SETS:
        judges, people, metadata = sides(name)
        whole = plain_figures(judges, people, metadata)
        n = min(RATED, people["item"].nunique() // 2)
        for seed in range(given.seeds):
            # Items are drawn with replacement, so that the whole set is the population.
            drawn = pd.Series(np.random.default_rng(seed).choice(people["item"].unique(), n))
            new = drawn.rename("old").rename_axis("item").reset_index()
            j, p = (new.merge(x.rename(columns={"item": "old"})) for x in (judges, people))
            p = p.sample(frac=1, random_state=seed).groupby("item").head(2)
            j, p = j.drop(columns="old"), p.drop(columns="old")
            found = {k: drawn.map(v) for k, v in metadata.items()}
            audit, plain = quick_audit(j, p, found), plain_figures(j, p, found)
            truth = whole.loc[audit.index]
            row = audit[["standing"]].assign(data=name.split("/")[1])
            row["right"] = borne_out(audit["standing"], truth)
            row["deserved"] = borne_out(pd.Series("replaces", truth.index), truth)
            row["plain"] = plain["correlation"] > NEARLY * plain["people_correlation"].fillna(1)
            for figure in FIGURES:
                low, high = audit[f"{figure}_lower"], audit[f"{figure}_upper"]
                row[figure] = truth[figure].between(low - 1e-9, high + 1e-9).where(low.notna())
                row[f"{figure}, width"] = high - low
            rows.append(row)
    table = pd.concat(rows)
    by_set = table.groupby("data")[[c for c in table if c.split(",")[0] in FIGURES]].mean()
    by_set.loc["all"] = by_set.mean()
    print_table("Intervals that hold the whole set's figure", by_set.astype(float), 2)
    standings = table.groupby("standing")["right"].agg(["size", "mean"])
    plain = table.loc[table["plain"], "deserved"]
    standings.loc["replaces, by the estimates alone"] = len(plain), plain.mean()
    standings.loc["deserve to replace"] = table["deserved"].sum(), np.nan
    print_table("Standings, and the share that the whole set bears out", standings)


def saved(labels: pd.Series, people: pd.DataFrame, groups: pd.Series) -> float:
    """Measure by how much a judge lowers the squared error of groups' means from 20 ratings."""
    rng, table = np.random.default_rng(0), people[people["item"].isin(labels.index)]
    x, y = labels[table["item"]].to_numpy(float), table["label"].to_numpy(float)
    group = pd.factorize(groups[table["item"]])[0]
    truth, errors = np.bincount(group, y) / np.bincount(group), np.zeros(2)
    for _ in range(30):
        rank = pd.Series(rng.random(len(y))).groupby(group).rank().to_numpy()
        seen = np.where(rank <= np.minimum(20, np.bincount(group) // 2)[group], y, np.nan)
        means = [ppi_means(v, group, seen, np.unique(y)).mean for v in (x, 0 * x)]
        errors += np.nanmean((means - truth) ** 2, axis=1)
    return 1 - errors[0] / errors[1]


def groups(given: argparse.Namespace) -> None:
    rows = []
    for name in (name for name in SETS if sides(name)[2]):
        judges, people, metadata = sides(name)
        system = metadata["groups"]
        truth = people.groupby("item")["label"].mean().groupby(system).mean()
        said = judges.pivot_table("label", "item", "worker")
        means = said.groupby(system).mean().loc[truth.index]
        first, second = np.triu_indices(len(truth), 1)
        signs = [np.sign(x.to_numpy()[first] - x.to_numpy()[second]) for x in (truth, means)]
        order = pd.Series(0.5 + signs[0] @ signs[1] / len(first) / 2, means.columns)
        favour = means.sub(truth, axis=0) - means.sub(truth, axis=0).mean()
        saving = said.apply(lambda x, p=people, s=system: saved(x.dropna(), p, s))
        for seed in range(given.fits):
            rated = rated_sample(people, min(RATED, len(system) // 2), 2, seed)
            scale = range(1, load(name)[0]["label"].max() + 1)
            audit = fit_study(judges, rated, scale=scale, random_seed=seed, **metadata).audit()
            named = audit["favours"].dropna()
            real = pd.Series({j: favour.loc[g, j] for j, g in named.items()}, dtype=float)
            audit = audit.assign(true_order=order, true_favour=real, true_saves=saving)
            rows.append(audit.assign(data=name.split("/")[1]))
    table = pd.concat(rows)
    figures = {}
    for figure in ("order", "favour", "saves"):
        truth, low, high = (table[f.format(figure)] for f in ("true_{}", "{}_lower", "{}_upper"))
        held = (1.0 * truth.clip(0).between(low - 1e-9, high + 1e-9)).where(low.notna())
        figures |= {f"{figure}, held": held, f"{figure}, width": high - low}
    figures |= {"named": table["favour"].notna(), "named wrongly": table["true_favour"] <= 0}
    figures |= {"saves": table["saves"], "saved": table["true_saves"]}
    by_set = pd.DataFrame(figures).groupby(table["data"].to_numpy()).mean()
    by_set.loc["all"] = by_set.mean()
    print_table("Audits of default fits, against all the people's ratings", by_set, 2)


def null(given: argparse.Namespace) -> None:
    """Shuffle each judge's labels among the items, so that it knows nothing."""
    standings = []
    for name, seed in ((name, seed) for name in SETS for seed in range(given.seeds // 4)):
        judges, people, metadata = sides(name)
        rng, rated = np.random.default_rng(seed), rated_sample(people, RATED, 2, seed)
        blind = judges.assign(label=judges.groupby("worker")["label"].transform(rng.permutation))
        standings.append(quick_audit(blind, rated, metadata)["standing"])
    print_table("Judges that know nothing", pd.concat(standings).value_counts().to_frame())


if __name__ == "__main__":
    studies = {study.__name__: study for study in (items, groups, null)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--fits", type=int, default=3)
    arguments = parser.parse_args()
    for study in arguments.studies:
        studies[study](arguments)
