"""Each group's estimate and ratings, round by round."""

import numpy as np
import pandas as pd

from crowdgrade.results.best import p_best
from crowdgrade.results.looks import Looks


def history_table(looks: Looks, names: pd.Index) -> pd.DataFrame:
    """A group has a row for each round since it was added."""
    tables = []
    for number, (means, ratings, _, needed) in enumerate(looks.rounds, 1):
        lower, upper = looks.level.ends(means)
        columns = {"round": number, "group": names, "mean": means.mean(axis=0)}
        columns |= {"lower": lower, "upper": upper, "p_best": p_best(looks.sign * means)}
        table = pd.DataFrame(columns | {"ratings": ratings, "more_ratings": needed})
        tables.append(table[~np.isnan(lower)])
    return pd.concat(tables, ignore_index=True)
