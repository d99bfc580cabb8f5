"""How often the verdict says that a figure rests on the priors, on real sets, and at what cost.

    python benchmarks/prior_warning.py

Each study has up to 400 of a set's items, with its groups if it has at most 20, or 600 verdicts.
"""

import time
from collections.abc import Iterator
from functools import partial

import pandas as pd
from common import CROWD, draw_gold, print_table, sets_with_gold

import crowdgrade as cg
from crowdgrade.results import sensitivity

ITEMS, GROUPS, VERDICTS = 400, 20, 600
QUIET = {"cores": 1, "progressbar": False}


def study(folder: str, items: pd.Index | None = None) -> tuple[pd.DataFrame, pd.Series | None]:
    labels = pd.read_csv(CROWD.parent / folder / "labels.csv", dtype={"item": str})
    if items is None:
        items = labels["item"].drop_duplicates().sample(frac=1, random_state=0)[:ITEMS]
    groups = None
    if (file := CROWD.parent / folder / "groups.csv").exists():
        groups = pd.read_csv(file, dtype=str).set_index("item")["group"][items]
    few = groups is not None and groups.nunique() <= GROUPS
    return labels[labels["item"].isin(items)], groups if few else None


def studies() -> Iterator[tuple[str, str, partial]]:
    for name, data in sets_with_gold(more_than=300).items():
        truth = draw_gold(data.gold, min(ITEMS, len(data.gold)), name, 0).rename(str)
        labels, groups = study(f"crowd/{name}", truth.index)
        given = {"groups": groups, "scale": list(data.ratings.scale), "gold_selection": "random"}
        for n in (5, 30, 100):
            yield f"{n} gold", name, partial(cg.fit, labels, truth[:n], **given)
    for folder in sorted(CROWD.parent.glob("panel/*/groups.csv")):
        labels, groups = study(f"panel/{folder.parent.name}")
        few = labels.sample(frac=1, random_state=0).groupby("item").head(3)
        if groups is not None:
            yield "panels", folder.parent.name, partial(cg.fit, few, reference="all", groups=groups)
    for file in sorted(CROWD.parent.glob("pairs/*/comparisons.csv")):
        people = pd.read_csv(file).query("kind == 'human'").sample(VERDICTS, random_state=0)
        yield "pairs", file.parent.name, partial(cg.fit_pairs, people)


def resting(case: str, fit: cg.Fit) -> list[str]:
    if case in ("pairs", "panels"):
        return sensitivity.of_group_means(fit.model.spec, fit.model.draws, fit.groups.index)
    return sensitivity.of_exact_grades(fit.record)


def main() -> None:
    rows = []
    for case, name, make in studies():
        fit = make(**QUIET)
        grouped, started = hasattr(fit, "groups"), time.process_time()
        named = "; ".join(resting(case, fit))
        row = {"case": case, "studies": 1, "with groups": grouped}
        row |= {word: word in named for word in ("shares", "groups", "raters")}
        rows.append(row | {"CPU ms": 1000 * (time.process_time() - started)})
        print(f"{case}, {name}: {named}", flush=True)
    cases = pd.DataFrame(rows).groupby("case", sort=False)
    print_table("Studies warned", cases.sum().assign(**{"CPU ms": cases["CPU ms"].max()}), 0)


if __name__ == "__main__":
    main()
