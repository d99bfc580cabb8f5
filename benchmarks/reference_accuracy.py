"""Scores and groups' means where people are the truth, on real sets, beside the plain methods.

    python benchmarks/reference_accuracy.py [panels] [mixed] [experts] [raters] [null] [--seeds 10]

It needs ``pip install sureal glide-py`` too. docs/reference-benchmarks.md describes each study.
"""

import argparse
import time
import warnings
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
from common import CROWD, print_table
from scipy import stats

import crowdgrade as cg
from crowdgrade.results.reference.items import label_variance

DATA, Z = CROWD.parent, stats.norm.ppf(0.95)
MOST_ITEMS, FEWEST_HELD_OUT, RATED = 400, 4, 100


@cache
def load(name: str) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
    """Return the labels, and any groups and prompts."""
    files = {kind: DATA / name / f"{kind}.csv" for kind in ("groups", "prompts")}
    metadata = {k: pd.read_csv(f, index_col=0).iloc[:, 0] for k, f in files.items() if f.exists()}
    return pd.read_csv(DATA / name / "labels.csv"), metadata


def sets(kind: str) -> list[str]:
    return [f"{kind}/{folder.name}" for folder in sorted((DATA / kind).iterdir())]


def fit(name: str, labels: pd.DataFrame, seed: int, **settings: object) -> cg.Fit:
    given = load(name)[0]
    people = given[given["kind"] == "human"] if "kind" in given else given
    scale = range(1, int(people["label"].max()) + 1)
    return cg.fit(labels, scale=scale, random_seed=seed, cores=1, progressbar=False, **settings)


def halves(values: pd.Series, seed: int) -> pd.Series:
    kinds = values.unique()
    return values.isin(np.random.default_rng(seed).permutation(kinds)[: len(kinds) // 2])


def sureal_scores(labels: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of ITU-T P.910 Annex E, and half the width of their 90% intervals."""
    from sureal.dataset_reader import RawDatasetReader
    from sureal.subjective_model import SubjectMLEModelProjectionSolver

    videos = [
        {"content_id": 0, "asset_id": n, "path": str(n), "os": dict(rows.to_numpy().tolist())}
        for n, (_, rows) in enumerate(labels.groupby("item")[["worker", "label"]])
    ]
    source = [{"content_id": 0, "content_name": "all", "path": "all"}]
    reader = RawDatasetReader(SimpleNamespace(dis_videos=videos, ref_videos=source))
    with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
        found = SubjectMLEModelProjectionSolver(reader).run_modeling()
    return np.array(found["quality_scores"]), np.array(found["quality_scores_ci95"][0]) * Z / 1.96


def panel(name: str, n: int, seed: int) -> dict[tuple[str, str], float]:
    """Fit n labels an item from half of the raters. The other half's mean is the noisy truth."""
    labels, metadata = load(name)
    seen = halves(labels["worker"], seed)
    counts = pd.crosstab(labels["item"], seen)
    usable = counts.index[(counts[True] >= n) & (counts[False] >= FEWEST_HELD_OUT)]
    kept = labels["item"].isin(np.random.default_rng(seed).permutation(usable)[:MOST_ITEMS])
    given = labels[seen & kept].sample(frac=1, random_state=seed).groupby("item").head(n)
    own, held = (x.groupby("item")["label"] for x in (given, labels[~seen & kept]))
    truth, noise, started = held.mean(), held.var() / held.size(), time.process_time()
    result = fit(name, given, seed, reference="all", **metadata)
    seconds, items = time.process_time() - started, result.items.loc[truth.index]
    estimates = {
        "ours": (items["score"], (items["score_upper"] - items["score_lower"]) / 2),
        "mean": (own.mean(), stats.t.ppf(0.95, n - 1) * own.sem()),
        "sureal": sureal_scores(given),
    }
    row = {("converged", "ours"): result.diagnose().ok, ("CPU seconds", "ours"): seconds}
    for method, (score, reach) in estimates.items():
        error = score - truth
        row["error", method] = (error**2 - noise).mean()
        row["held", method] = (error.abs() <= np.hypot(reach, Z * noise**0.5) + 1e-9).mean()
        row["width", method] = 2 * reach.mean()
    spread = pd.Series(label_variance(result.population, result.item_draws, result.values) ** 0.5)
    for method, guess in {"ours": spread.set_axis(result.items.index), "mean": own.std()}.items():
        row["spread, error", method] = ((guess - held.std()) ** 2).mean()
        row["spread, correlation", method] = guess.corr(held.std())
    return row


def panels(seeds: range) -> None:
    for n in (8, 3):
        rows = {(name, s): panel(name, n, s) for name in sets("panel") for s in seeds}
        table = pd.DataFrame(rows).T.astype(float).groupby(level=0).mean()
        powers = {"error": 0.5, "spread, error": 0.5, "width": 1}
        show(f"Panels, {n} labels an item", table, powers, "mean")


def show(title: str, table: pd.DataFrame, powers: dict[str, float], base: str) -> None:
    """Print some figures as ratios to the ``base`` method's, whose means are then geometric."""
    ratios = [column for column in table if column[0] in powers]
    table[ratios] = np.column_stack(
        [(table[column] / table[column[0], base]) ** powers[column[0]] for column in ratios]
    )
    overall = table.mean()
    with np.errstate(divide="ignore"):
        overall[ratios] = np.exp(np.log(table[ratios]).mean())
    table.loc["all"] = overall
    table = table.sort_index(axis=1).drop(columns=[(figure, base) for figure in powers])
    table.columns = [f"{figure} ({method})" for figure, method in table.columns]
    print_table(title, table.rename(lambda name: name.split("/")[-1]).T)


def by_ppi(judged: pd.Series, rated: pd.Series, groups: pd.Series) -> pd.DataFrame:
    slope = np.polyfit(judged[rated.index], rated, 1)[0]
    residual = rated - slope * judged[rated.index]
    own = residual.groupby(groups).agg(["mean", "sem"]).reindex(groups.unique())
    own["mean"] = own["mean"].fillna(residual.mean()) + slope * judged.groupby(groups).mean()
    return own


def by_peers(judged: pd.Series, rated: pd.Series, groups: pd.Series) -> dict[str, pd.DataFrame]:
    """Return each group's estimate and standard error. With under two ratings it has no error."""
    from glide.estimators import PPIMeanEstimator
    from ppi_py import ppi_mean_ci

    own = by_ppi(judged, rated, groups)
    tables = {name: own.assign(sem=np.nan) for name in ("ppi-python", "glide-py")}
    for group, proxy in judged.groupby(groups):
        known = rated.reindex(proxy.index).to_numpy(float)
        seen, proxy = ~np.isnan(known), proxy.to_numpy()
        if not 2 <= seen.sum() < len(seen):
            continue
        with warnings.catch_warnings(action="ignore"):
            low, high = np.ravel(ppi_mean_ci(known[seen], proxy[seen], proxy[~seen], alpha=0.1))
            if np.isfinite(low + high):
                tables["ppi-python"].loc[group] = (low + high) / 2, (high - low) / 2 / Z
            try:
                found = PPIMeanEstimator().estimate(known, proxy)
            except ValueError:  # it refuses labels that do not vary
                continue
            tables["glide-py"].loc[group] = found.mean, found.std
    return {"PPI": own, **tables}


def judged_study(name: str, seed: int) -> dict[tuple[str, str], float]:
    """Give the judges' labels and one person's rating of 100 items. The truth is all people's."""
    labels, metadata = load(name)
    groups, (people, judges) = metadata["groups"], (x for _, x in labels.groupby("kind"))
    rated = people.sample(frac=1, random_state=seed).drop_duplicates("item")
    rated, judged = rated.sample(frac=1, random_state=seed)[:RATED], judges.groupby("item")["label"]
    truth = people.groupby("item")["label"].mean().groupby(groups).mean()
    result = fit(name, judges, seed, reference=rated, groups=groups, generalize=False)
    pairs = result.contrasts
    first, second = pairs["group"], pairs["other"]
    gap = truth[first].to_numpy() - truth[second].to_numpy()
    found = {"ours": (result.groups["mean"], pairs["lower"], pairs["upper"])}
    proxy = judged.mean().reindex(groups.index).fillna(judges["label"].mean())
    for method, table in by_peers(proxy, rated.set_index("item")["label"], groups).items():
        (a, error_a), (b, error_b) = (table.loc[side].to_numpy().T for side in (first, second))
        reach = np.nan_to_num(Z * np.hypot(error_a, error_b), nan=labels["label"].max() - 1)
        found[method] = table["mean"], a - b - reach, a - b + reach
    row = {("converged", "ours"): float(result.diagnose().ok)}
    for method, (means, lower, upper) in found.items():
        row["error", method] = (means - truth).var()
        row["held", method] = ((lower <= gap) & (gap <= upper)).mean()
        row["width", method] = (upper - lower).mean()
        row["called", method] = ((lower > 0) | (upper < 0)).mean()
        row["called wrongly", method] = ((lower > 0) & (gap < 0) | (upper < 0) & (gap > 0)).mean()
    return row


def mixed(seeds: range) -> None:
    rows = {(name, s): judged_study(name, s) for name in sets("mixed") for s in seeds}
    table = pd.DataFrame(rows).T.groupby(level=0).mean()
    show("Judges, and 100 ratings", table, {"error": 0.5, "width": 1}, "PPI")


def experts(seeds: range) -> None:
    name = "mixed/summeval_coherence"
    labels, metadata = load(name)
    people, rows = labels[labels["kind"] == "human"], {}
    for seed in seeds:
        result = fit(name, people, seed, reference="all", **metadata)
        lower, upper = result.contrasts["lower"], result.contrasts["upper"]
        rows[seed] = (lower > 0).sum(), (upper - lower).mean(), result.diagnose().ok
    means = people.groupby("item")["label"].mean()
    grid = means.groupby([metadata["prompts"], metadata["groups"]]).mean().unstack().to_numpy()
    drawn = grid[np.random.default_rng(0).integers(len(grid), size=(2000, len(grid)))].mean(axis=1)
    first, second = np.triu_indices(grid.shape[1], 1)
    lower, upper = np.quantile(drawn[:, first] - drawn[:, second], [0.05, 0.95], axis=0)
    rows["paired bootstrap"] = ((lower > 0) | (upper < 0)).sum(), (upper - lower).mean(), None
    print_table("Three experts", pd.DataFrame(rows, ["called", "width", "converged"]).T)


def raters(seeds: range) -> None:
    """Fit each half of the items, and see whether the two intervals of each rater agree."""
    rows = {}
    for name, seed in ((name, seed) for name in sets("panel") for seed in seeds):
        labels, metadata = load(name)
        busiest = labels["worker"].value_counts().index[:30]
        labels = labels[labels["worker"].isin(busiest)]
        sides = labels.groupby(halves(labels["item"], seed))
        a, b = (fit(name, x, seed, reference="all", **metadata).workers for _, x in sides)
        for figure in ("severity", "bias", "consistency"):
            reach = [(x[f"{figure}_upper"] - x[f"{figure}_lower"]) / 2 for x in (a, b)]
            gap = ((a[figure] - b[figure]).abs() / np.hypot(*reach[0].align(reach[1]))).dropna()
            rows[name, seed, figure] = {"held": (gap <= 1).mean(), "width": 2 * reach[0].mean()}
    table = pd.DataFrame(rows).T.groupby(level=[0, 2]).mean().unstack()
    table.loc["all"] = table.mean()
    print_table(
        "Raters, by halves of the items", table.set_axis(table.columns.map(", ".join), axis=1)
    )


def equal_systems(case: str, seed: int) -> pd.DataFrame:
    """Compare four equal systems of 100 items, in a study that is built to set them apart."""
    rng, system = np.random.default_rng(seed), np.arange(400) % 4
    latent, item = rng.normal(0, 1, 400), np.repeat(np.arange(400), 3)
    rater = np.argsort(rng.random((400, 6)))[:, :3].ravel()
    rater += 6 * system[item] * (case == "each system has its own raters")
    interaction = rng.normal(0, 0.5, (24, 4))[rater, system[item]] * (
        case == "raters differ on the systems"
    )
    seen = latent[item] + rng.normal(0, 0.6, 24)[rater] + interaction + rng.normal(0, 1, len(item))
    cuts = [-1.5, -0.5, 0.5, 1.5]
    people = pd.DataFrame({"item": item, "worker": rater, "label": np.digitize(seen, cuts) + 1})
    settings = {"groups": pd.Series(system), "generalize": True, "scale": range(1, 6)}
    labels, reference = people, "all"
    if case == "a judge favours one system":
        said = np.digitize(latent + 1.0 * (system == 0) + rng.normal(0, 0.6, 400), cuts) + 1
        labels = pd.DataFrame({"item": range(400), "worker": "judge", "label": said})
        reference = people = people[::3][:RATED]
    result = cg.fit(labels, reference=reference, random_seed=seed, progressbar=False, **settings)
    plain = people.groupby("item")["label"].mean().groupby(settings["groups"]).agg(["mean", "sem"])
    pairs = result.contrasts
    (a, error_a), (b, error_b) = (plain.loc[pairs[x]].to_numpy().T for x in ("group", "other"))
    reach = Z * np.hypot(error_a, error_b)
    figures = pairs["lower"] > 0, pairs["upper"] - pairs["lower"], np.abs(a - b) > reach, 2 * reach
    names = "excludes zero", "width", "plain means, exclude zero", "plain means, width"
    return pd.DataFrame(dict(zip(names, figures, strict=True)))


def null(seeds: range) -> None:
    cases = (
        "each system has its own raters",
        "raters differ on the systems",
        "a judge favours one system",
    )
    rows = {case: pd.concat(equal_systems(case, s) for s in seeds).mean() for case in cases}
    print_table("Equal systems", pd.DataFrame(rows).T)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (panels, mixed, experts, raters, null)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100, help="Lower ones chose the model.")
    given = parser.parse_args()
    for name in given.studies:
        studies[name](range(given.first_seed, given.first_seed + given.seeds))
