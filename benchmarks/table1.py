"""Table 1 of Chen et al. (2017): every method's error on Web, beside the published figures.

    python benchmarks/table1.py [--web FOLDER] [--seeds 5] [--models rank1] [--sweeps N]

Without a folder, the data is downloaded once.
"""

import argparse

import pandas as pd
from common import print_table, score

import crowdgrade as cg
from crowdgrade.methods.registry import MODELS

PUBLISHED = {
    "rank1": (0.0322, 0.0369, 0.2153),
    "full-rank": (0.1153, 0.1432, 0.4594),
    "crowdsvm": (0.0799, 0.0940, 0.3629),
    "minimax-entropy": (0.1040, 0.1173, 0.3816),
    "ds-em": (0.1574, 0.2149, 0.5358),
    "majority": (0.2693, 0.4251, 0.9247),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--web", help="a local copy of the data")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--sweeps", type=int)
    options = parser.parse_args()
    web, rows = cg.datasets.load_web(options.web), {}
    for model in options.models:
        fits = (
            cg.fit(
                web.ratings, model=model, sweeps=options.sweeps, random_seed=s, progressbar=False
            )
            for s in range(options.seeds)
        )
        runs = pd.DataFrame(
            {
                **score(fit.probabilities, web.gold, fit.settings["grade_by"]),
                "ok": fit.diagnose().ok,
            }
            for fit in fits
        )
        row = {}
        for loss, published in zip(
            ("l0", "l1", "l2"), PUBLISHED.get(model, [None] * 3), strict=True
        ):
            row[loss] = f"{runs[loss].mean():.4f} ({runs[loss].max():.4f})"
            row[f"published {loss}"] = published
        rows[f"`{model}`"] = row | {"diagnosis passed": f"{runs['ok'].sum()} of {len(runs)}"}
    title = f"Mean (and worst) of {options.seeds} seeds, without gold."
    print_table(title, pd.DataFrame.from_dict(rows, orient="index"), digits=4)


if __name__ == "__main__":
    main()
