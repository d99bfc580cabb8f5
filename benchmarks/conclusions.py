"""How often a conclusion is wrong in studies built to fool it, and how many are drawn on real sets.

    python benchmarks/conclusions.py [null] [favour] [rare] [judges] [real] [predict] [--studies N]

Every fit has the default settings. docs/decision-benchmarks.md describes each study.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from common import held, print_table, run
from favour import mixed
from reference_accuracy import RATED, Z, by_ppi, fit, load, sets
from scipy import stats

import crowdgrade as cg

CUTS = [-1.5, -0.5, 0.5, 1.5]
QUIET = {"cores": 1, "progressbar": False}
Row = dict[str, object]


def graded(latent: np.ndarray) -> np.ndarray:
    return np.digitize(latent, CUTS) + 1


def long(labels: np.ndarray) -> pd.DataFrame:
    """List a table that has a row for each item and a column for each rater."""
    table = pd.DataFrame(labels).rename_axis(index="item", columns="worker")
    return table.stack().rename("label").reset_index()


def null(n_items: int, n_raters: int, interaction: float, seed: int) -> Row:
    """Two equal systems, all of whose items every rater rates."""
    rng, system = np.random.default_rng([n_raters, seed]), np.arange(2 * n_items) % 2
    effects = rng.normal(0, interaction, (2, n_raters)) + rng.normal(0, 0.4, n_raters)
    labels = graded(rng.normal(rng.normal(size=(2 * n_items, 1)) + effects[system], 0.7))
    given = {"groups": pd.Series(system), "scale": "1..5", "random_seed": seed}
    pair = cg.fit(long(labels), reference="all", **given, **QUIET).contrasts.iloc[0]
    plain = stats.ttest_ind(*labels.mean(axis=1).reshape(-1, 2).T)
    return {
        "case": f"{n_items} items each, {n_raters} raters, interaction {interaction}",
        "called": pair["clear"],
        "width": pair["upper"] - pair["lower"],
        "t test, called": plain.pvalue < 0.1,
    }


def favour(truth_kind: str, n_systems: int, n_rated: int, seed: int) -> Row:
    """Equal systems. The judge gives the top grade to half of the first one's items."""
    rng, system = np.random.default_rng([n_systems, seed]), np.arange(100 * n_systems) % n_systems
    latent = rng.normal(size=len(system))
    said = graded(rng.normal(latent, 0.5))
    said[(system == 0) & (rng.random(len(system)) < 0.5)] = 5
    truth = graded(latent if truth_kind == "gold" else rng.normal(latent, 0.5))
    rated = pd.Series(truth).sample(n_rated, random_state=rng)
    given = {truth_kind: rated, "groups": pd.Series(system), "scale": "1..5", "random_seed": seed}
    pairs = cg.fit(long(said[:, None]), **given, **QUIET).contrasts
    judged = [stats.ttest_ind(said[system == 0], said[system == n]) for n in range(1, n_systems)]
    return {
        "case": f"{n_systems} systems, {n_rated} {truth_kind}",
        "called better": (pairs["clear"] & (pairs["group"] == 0)).sum() / (n_systems - 1),
        "by the judge alone": np.mean([x.statistic > 0 and x.pvalue < 0.1 for x in judged]),
    }


def rare(truth_kind: str, seed: int) -> Row:
    """The old system passes 99% and the new 90%. The judge misses the new one's failures."""
    rng, is_new = np.random.default_rng(seed), np.arange(600) % 2 == 1
    passes = rng.random(600) < np.where(is_new, 0.90, 0.99)
    said = (passes | is_new) ^ (rng.random(600) < 0.02)
    rated = pd.Series(passes.astype(int))[:60]
    given = {truth_kind: rated, "groups": pd.Series(np.where(is_new, "new", "old"))}
    result = cg.fit(long(said[:, None] * 1), scale=[0, 1], random_seed=seed, **given, **QUIET)
    gate, own = result.gate("new", "old"), rated.groupby(is_new[:60]).agg(["mean", "sem"])
    lower = own["mean"].diff().iloc[1] - Z * np.hypot(*own["sem"])
    return {
        "case": truth_kind,
        "passed": gate.verdict == "no worse",
        "held": gate.lower <= -0.09 <= gate.upper,
        "people's own z interval, passed": lower >= -gate.margin,
    }


def judges(case: str, seed: int) -> Row:
    """One judge scores the answers to 120 prompts."""
    rng = np.random.default_rng(seed)
    prompt = rng.normal(0, 0.7, 120)
    old, new = (graded(rng.normal(prompt - drop, 0.7)) for drop in (0, 0.55 * ("drop" in case)))
    labels = long(np.concatenate([old, old if "copy" in case else new])[:, None])
    labels = labels.assign(system=np.repeat(["old", "new"], 120), prompt=labels["item"] % 120)
    result = cg.fit(labels, groups="system", prompts="prompt", scale="1..5", model="mean")
    gate = result.gate("new", "old", by="judges")
    verdicts = {verdict: gate.verdict == verdict for verdict in ("no worse", "worse")}
    return {"case": case, "difference": gate.difference, **verdicts}


def real(name: str, seed: int) -> Row:
    """The judges' labels and one person's rating of 100 items. The truth is all people's."""
    labels, metadata = load(name)
    groups, (people, judged) = metadata["groups"], (x for _, x in labels.groupby("kind"))
    rated = people.sample(frac=1, random_state=seed).drop_duplicates("item")
    rated = rated.sample(frac=1, random_state=seed)[:RATED]
    truth = people.groupby("item")["label"].mean().groupby(groups).mean()
    result = fit(name, judged, seed, reference=rated, groups=groups)
    pairs = result.contrasts
    gap = truth[pairs["group"]].to_numpy() - truth[pairs["other"]].to_numpy()
    proxy = judged.groupby("item")["label"].mean().reindex(groups.index)
    ppi = by_ppi(proxy.fillna(judged["label"].mean()), rated.set_index("item")["label"], groups)
    return {
        "case": name.removeprefix("mixed/"),
        "squared error": (result.groups["mean"] - truth).var(),
        "PPI's": (ppi["mean"] - truth).var(),
        "held": ((pairs["lower"] <= gap) & (gap <= pairs["upper"])).mean(),
        "excludes zero": (pairs["lower"] > 0).mean(),
        "called": pairs["clear"].mean(),
        "called wrongly": (pairs["clear"] & (gap < 0)).mean(),
    }


def predict(old: str, seed: int) -> Row:
    """One judge and 60 gold items of one system. The ranges are of each other system's items."""
    labels, truth, systems = mixed("summeval_coherence")
    parts = dict([*labels[labels["worker"] == "gpt-4o"].groupby(labels["item"].map(systems))])
    own = parts.pop(old)
    result = cg.fit(own, truth[own["item"]].sample(60, random_state=seed), scale="1..5", **QUIET)
    tables = [result.predict(new) for new in parts.values()]
    shares = np.array([held(truth[x.index], x["lower"], x["upper"]) for x in tables])
    return {
        "case": old,
        "held": shares.mean(),
        "pairs with 75% held": np.mean(shares >= 0.75),
        "width": np.mean([(x["upper"] - x["lower"] + 1).mean() for x in tables]),
    }


def cases() -> dict[object, list[tuple]]:
    return {
        null: [(20, 16, 0), *((40, n, 0.3) for n in (2, 3, 4, 8))],
        favour: [*(("gold", n, min(30 * n, 160)) for n in (2, 4, 8, 16)), ("reference", 4, 120)],
        rare: [("gold",), ("reference",)],
        judges: [("an exact copy",), ("an equal system",), ("a drop of half a grade",)],
        real: [(name,) for name in sets("mixed")],
        predict: [(old,) for old in mixed("summeval_coherence")[2].unique()],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[study.__name__ for study in cases()])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for study, settings in cases().items():
        if study.__name__ in given.parts:
            seeds = {real: -(-given.studies // len(settings)), predict: 1}.get(study, given.studies)
            jobs = [(*case, seed) for case in settings for seed in range(seeds)]
            table = run(study, jobs, given.cores).groupby("case", sort=False).mean()
            table.loc["mean"] = table.mean()
            print_table(study.__doc__, table)
