"""What correct gold that is not random does to the other items, on sets with good raters.

python benchmarks/chosen_gold.py
"""

import pandas as pd
from common import draw_gold, print_table, score, sets_with_gold

import crowdgrade as cg

SETS = ("web", "peer_grading", "cebab_stars", "weather_amt")
N_GOLD = 50


def candidates(data: cg.datasets.Dataset) -> dict[str, pd.Series]:
    truth, scale = data.gold, data.ratings.scale
    votes = cg.fit(data.ratings, model="majority").probabilities.loc[truth.index]
    right = votes.idxmax(axis=1) == truth
    return {
        "easy": truth[votes.max(axis=1)[right].nlargest(2 * N_GOLD).index],
        "the ends": truth[truth.isin(scale[[0, -1]])],
        "upper two": truth[truth.isin(scale[-2:])],
        "top grade": truth[truth == scale[-1]],
        "second grade": truth[truth == scale[1]],
    }


def main() -> None:
    sets, rows = sets_with_gold(), {}
    for name in SETS:
        data, rows[name] = sets[name], {}
        blind = cg.fit(data.ratings, progressbar=False).probabilities
        vote = cg.fit(data.ratings, model="majority").probabilities
        for kind, pool in candidates(data).items():
            gold = draw_gold(pool, min(N_GOLD, len(pool)), name, 0)
            fit, rest = cg.fit(data.ratings, gold, progressbar=False), data.gold.drop(gold.index)
            after, before = (score(p, rest, "median")["l1"] for p in (fit.probabilities, blind))
            missed = "" if fit.settings["gold_selection"] == "chosen" else " (not noticed)"
            rows[name][kind] = f"{(after - before) / score(vote, rest)['l1']:+.3f}{missed}"
    print_table("The rise in MAE over the fit without gold ÷ the vote's MAE", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
