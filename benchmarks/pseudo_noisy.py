"""Kendall's τ with noisy qrels and a few human judgments, beside each of them alone.

    python benchmarks/pseudo_noisy.py [--seeds 5]

dl21 has five models' qrels. The other judges are simulated, on the depth-10 pool.
"""

import numpy as np
import pandas as pd
from pseudo_collections import (
    BUDGETS,
    DATA,
    MEASURES,
    REAL,
    Collection,
    mean_scores,
    print_header,
    print_row,
    read_qrels,
    real,
    reference,
    start,
    tau_cells,
)

from crowdgrade import pseudo

Panel = dict[str, pd.DataFrame]


def top_ten(collection: Collection, systems: pd.Index) -> np.ndarray:
    runs = [collection.runs.results[i] for i in collection.runs.systems.get_indexer(systems)]
    return np.unique(np.concatenate([run.candidate[run.rank <= 10] for run in runs]))


def simulated_judges(collection: Collection) -> Panel:
    """A judge that adds noise to the true grade, one that is also partial, and a random one."""
    runs, rng = collection.runs, np.random.default_rng(0)
    pool = top_ten(collection, runs.systems)
    truth, highest = collection.judge(runs.identify(pool)), collection.qrels["relevance"].max()
    favoured = np.isin(pool, top_ten(collection, runs.systems[::5]))
    noisy = truth["relevance"] + rng.normal(0, 0.7, len(pool))
    grades = {
        "noisy": noisy,
        "partial": noisy + favoured,
        "random": rng.integers(0, highest + 1, len(pool)),
    }
    return {name: truth.assign(relevance=g.round().clip(0, highest)) for name, g in grades.items()}


def panels(name: str) -> dict[str, Panel]:
    invented = {
        f"{judge} (simulated)": {judge: labels}
        for judge, labels in simulated_judges(real(name)).items()
    }
    if name != "dl21":
        return invented
    models = {path.stem: read_qrels(path) for path in sorted((DATA / name / "llm").iterdir())}
    singly = {judge: {judge: labels} for judge, labels in models.items()}
    return {
        **singly,
        "all five": models,
        "random (simulated)": invented["random (simulated)"],
    }


def alone(collection: Collection, panel: Panel, measure: str) -> pd.Series:
    """The scores when the judges' median, rounded up, is taken for the truth."""
    median = pd.concat(panel).groupby(["query_id", "doc_id"])["relevance"].median()
    qrels = np.ceil(median).reset_index()
    return mean_scores(collection.rank(qrels, method="judged", measure=measure))


def compare(name: str, measure: str, seeds: range) -> None:
    collection = real(name)
    truth = reference(collection, measure)
    print_header(f"{name}, {measure}", "Alone", *BUDGETS)
    for label, panel in panels(name).items():
        taus = [
            (budget, pseudo.kendall_tau(mean_scores(ranking), truth))
            for seed in seeds
            for budget, ranking in collection.in_rounds(seed, noisy_qrels=panel, measure=measure)
        ]
        single = (
            f"{pseudo.kendall_tau(alone(collection, panel, measure), truth):.3f}" if panel else "–"
        )
        print_row(label, single, *tau_cells(taus))


def main() -> None:
    seeds = start(__doc__, 5)
    print(f"Mean τ ± standard deviation over {len(seeds)} seeds, by human judgments a topic.")
    for name, measure in [*(("dl21", measure) for measure in MEASURES), ("clef2016", "AP")]:
        if name in REAL:
            compare(name, measure, seeds)


if __name__ == "__main__":
    main()
