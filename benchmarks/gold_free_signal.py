"""Can a figure that needs no gold tell which of two models grades better?

    python benchmarks/gold_free_signal.py [--sets web ...] [--draws 100] [--seed 0]

Compares rank1 with full-rank, and with dawid-skene, on each real set that has gold. The sets are
in the folder that CROWDGRADE_DATA names (default ../shared/data). Prints Markdown tables.
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import crowdgrade as cg

MODELS = ["rank1", "full-rank", "dawid-skene"]
SIGNALS = ["stability", "held_out", "loo"]


def measure(folder: Path, draws: int, seed: int) -> pd.DataFrame:
    data = cg.datasets.load(folder)
    chains = {"chains": 2, "cores": 1, "draws": draws, "tune": draws // 2, "progressbar": False}
    result = cg.compare(data.ratings, MODELS, data.gold, random_seed=seed, **chains)
    print(f"{folder.name}\n{result}\n", file=sys.stderr)
    gaps = result.differences
    return gaps.assign(
        first=result.table.iloc[0][gaps.index.get_level_values("measure")].to_numpy(float),
        clear=(gaps["lower"] > 0) | (gaps["upper"] < 0),
    )


def report(rival: str, results: pd.DataFrame) -> None:
    """Print each set's differences, and count the sets on which each signal sides with gold."""
    gaps, first, clear = (
        results[column].unstack("measure") for column in ("difference", "first", "clear")
    )
    truth = -np.sign(gaps["l1"].round(9))  # +1 where the rival grades better, 0 for a tie
    right = np.sign(gaps[SIGNALS]).assign(always=-1).eq(truth, axis=0)[truth != 0]
    marks = right.map({True: " ✓", False: " ✗"}.get).astype(str).reindex(gaps.index, fill_value="")
    cells = gaps.map("{:+.3f}".format)
    cells = cells.mask(clear, "**" + cells + "**")
    cells = cells.assign(rank1=first["l1"].map("{:.3f}".format), always="")
    cells[marks.columns] += marks

    print(f"\n{rival} less rank1. Bold: the 90% interval excludes zero. ✓: agrees with l1.\n")
    print("| Set | `l1` of rank1 | `l1` | `stability` | `held_out` | `loo` | Always rank1 |")
    print("|---" * 7 + "|")
    for name, row in cells[["rank1", "l1", *marks]].iterrows():
        print("| " + " | ".join([name, *row.str.strip()]) + " |")
    decided = right.loc[clear["l1"]]
    for title, rows in {"Right": right, "Right where `l1` is bold": decided}.items():
        print(f"| {title} | | | " + " | ".join(f"{n} of {len(rows)}" for n in rows.sum()) + " |")


def main() -> None:
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    root = Path(os.environ.get("CROWDGRADE_DATA", default)) / "crowd"
    names = sorted(path.parent.name for path in root.glob("*/gold.csv"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", nargs="+", choices=names, default=names)
    parser.add_argument("--draws", type=int, default=100, help="in each of two chains")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not names:
        parser.error(f"{root} holds no data sets. Point CROWDGRADE_DATA at a copy.")

    results = pd.concat({n: measure(root / n, options.draws, options.seed) for n in options.sets})
    for rival in MODELS[1:]:
        report(rival, results.xs(rival, level="model"))


if __name__ == "__main__":
    main()
