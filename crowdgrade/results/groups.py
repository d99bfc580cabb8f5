"""The tables of groups, and of the differences between them."""

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.models.decisions import direction
from crowdgrade.results.parts import Parts
from crowdgrade.results.workers import with_interval

_TIE = 1e-9


def group_table(parts: Parts) -> pd.DataFrame:
    """Tabulate groups. Means are in the scale's numbers; rank and favour count towards its top."""
    (shares, means), record = parts.groups, parts.record
    scale, group = record.ratings.scale, record.metadata.group
    assert group is not None
    sizes, sign = np.bincount(group), direction(scale)
    labels = np.bincount(group, parts.mean_labels) / sizes
    merit = sign * means
    # A tie could be broken either way, so it counts towards both ends of the interval.
    best, worst = (pd.DataFrame(-merit.round(9)).rank(axis=1, method=m) for m in ("min", "max"))
    columns = {
        "items": sizes,
        "mean": means.mean(axis=0),
        **dict(zip(("lower", "upper"), parts.level.ends(means), strict=True)),
        "rank_lower": np.quantile(best, parts.level.tails[0], axis=0, method="lower").astype(int),
        "rank_upper": np.quantile(worst, parts.level.tails[1], axis=0, method="higher").astype(int),
        "rank": pd.Series(-merit.mean(axis=0).round(9)).rank(method="min").to_numpy(int),
        "mean_label": labels,
        **with_interval("favour", favour_draws(labels, means, sign), parts.level),
        "gold": np.bincount(group[parts.checked], minlength=len(sizes)),
    }
    for k, grade in enumerate(scale):
        columns |= with_interval(f"share_{grade}", shares[..., k], parts.level)
    return pd.DataFrame(columns, index=record.metadata.group_names)


def favour_draws(labels: Floats, means: Floats, sign: int) -> Floats:
    """Return how far each group's mean label flatters it, against the average group's."""
    excess = sign * (labels - means)
    return excess - excess.mean(axis=1, keepdims=True)


def contrast_table(parts: Parts) -> pd.DataFrame:
    """Tabulate each pair once, the better group first. Differences count towards the top."""
    merit = direction(parts.record.ratings.scale) * parts.groups.means
    (first, second), names = _pairs(parts), pd.Index(parts.record.metadata.group_names)
    figures = np.empty((len(first), 4))
    for start in range(0, len(first), 5000):
        part = slice(start, start + 5000)
        gaps = merit[:, first[part]] - merit[:, second[part]]
        interval, greater = parts.level.ends(gaps), (gaps > _TIE).mean(axis=0)
        figures[part] = np.column_stack([gaps.mean(axis=0), *interval, greater])
    table = pd.DataFrame(figures, columns=["difference", "lower", "upper", "p_greater"])
    return pd.concat([pd.DataFrame({"group": names[first], "other": names[second]}), table], axis=1)


def design_of_groups(parts: Parts) -> dict[str, Floats]:
    """Return the design-based columns of the table of groups."""
    return _design_columns("mean", parts.design.intervals(parts.level))


def design_of_contrasts(parts: Parts) -> dict[str, Floats]:
    """Return the design-based columns of the table of contrasts."""
    first, second = _pairs(parts)[:: direction(parts.record.ratings.scale)]
    return _design_columns("difference", parts.design.differences(first, second, parts.level))


def _pairs(parts: Parts) -> list[Ints]:
    merit = direction(parts.record.ratings.scale) * parts.groups.means.mean(axis=0)
    order = np.argsort(-merit.round(9), kind="stable")
    return [order[side] for side in np.triu_indices(len(order), 1)]


def _design_columns(figure: str, rows: Floats) -> dict[str, Floats]:
    return dict(zip((f"design_{figure}", "design_lower", "design_upper"), rows, strict=True))
