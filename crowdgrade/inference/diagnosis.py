"""A plain verdict on whether the computation can be trusted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from scipy.optimize import linear_sum_assignment

from crowdgrade.data.arrays import Floats
from crowdgrade.data.ratings import Ratings, vote_counts
from crowdgrade.data.tallies import median_grades

MAX_R_HAT = 1.01
MIN_ESS = 400
_FAR_APART = 0.3  # between two chains' probabilities of one grade
_MOST_DISPUTED = 0.01
_FEWEST_DRAWS = 8
_REMEDY = "The default model, auto, ties the grades to the labels; gold labels also do."


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Whether a fit converged. That is no promise that its grades are right.

    Attributes
    ----------
    problems : tuple of str
        What is wrong and what to do about it. Empty if all is well.
    summary : DataFrame
        ``r_hat`` and ``ess_bulk`` of each monitored summary, or NaN where it never varied.
    disputed : float
        The share of items on which two chains' probabilities differ by more than 0.3.

    Examples
    --------
    >>> import crowdgrade as cg
    >>> fit = cg.fit(cg.simulate(60, 8, scale=4).ratings, model="ds-em")
    >>> fit.diagnose().ok
    True
    """

    problems: tuple[str, ...]
    summary: pd.DataFrame
    disputed: float

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def verdict(self) -> str:
        """One sentence."""
        if self.problems:
            return "Do not rely on this fit yet."
        if self.summary.empty:
            return "The method finished normally. It has no chains to compare."
        r_hat, ess = self.summary["r_hat"].max(), self.summary["ess_bulk"].min()
        figures = "" if np.isnan(ess) else f" (R-hat at most {r_hat:.3f}, ESS at least {ess:,.0f})"
        return f"The fit converged: the chains agree{figures}."

    def __repr__(self) -> str:
        return "\n".join([self.verdict, *(f"- {problem}" for problem in self.problems)])


def diagnose_chains(ratings: Ratings, monitor: xr.Dataset, chains: Floats) -> Diagnosis:
    """Judge a sampled fit from its summaries and its (chain, item, grade) probabilities."""
    rows = {name: _convergence(draws) for name, draws in scalar_traces(monitor).items()}
    summary = pd.DataFrame.from_dict(rows, orient="index", columns=["r_hat", "ess_bulk"])
    disputed = float((np.ptp(chains, axis=0).max(axis=1) > _FAR_APART).mean())
    problems = _collapse(ratings, chains)
    if any(labels_switched(ratings, probabilities) for probabilities in chains):
        problems.append(
            "Label switching: the model's grades have come loose from the labels of the same "
            f"name. {_REMEDY}"
        )
    if len(chains) < 2 or monitor.sizes["draw"] < _FEWEST_DRAWS:
        problems.append("Convergence cannot be checked. Run two or more chains, with more draws.")
    if (r_hat := summary["r_hat"]).max() > MAX_R_HAT:
        problems.append(
            f"The chains differ: R-hat is {r_hat.max():.3f} for {r_hat.idxmax()}, above "
            f"{MAX_R_HAT}. Raise sweeps or tune."
        )
    if (ess := summary["ess_bulk"]).min() < MIN_ESS:
        problems.append(
            f"Too few effective draws: {ess.min():.0f} for {ess.idxmin()}, below {MIN_ESS}. "
            "Raise sweeps or draws."
        )
    if disputed > _MOST_DISPUTED:
        problems.append(
            f"The chains disagree on the grades of {disputed:.1%} of the items. Raise sweeps; if "
            f"that does not help, the posterior has several modes. {_REMEDY}"
        )
    return Diagnosis(tuple(problems), summary, disputed)


def diagnose_baseline(ratings: Ratings, probabilities: Floats, converged: bool) -> Diagnosis:
    """Judge a method that has no chains."""
    problems = _collapse(ratings, probabilities[None])
    if not converged:
        problems.append("The method stopped before it settled. Try the default model, auto.")
    return Diagnosis(tuple(problems), pd.DataFrame(columns=["r_hat", "ess_bulk"], dtype=float), 0.0)


def scalar_traces(monitor: xr.Dataset) -> dict[str, np.ndarray]:
    """Return each summary's (chain, draw) values, under the name that the diagnosis gives it."""
    traces = {}
    for name, variable in monitor.data_vars.items():
        if variable.ndim == 2:
            traces[str(name)] = variable.to_numpy()
        else:
            labels, values = variable[variable.dims[2]].to_numpy(), variable.to_numpy()
            traces |= {f"{name}[{label}]": values[..., i] for i, label in enumerate(labels)}
    return traces


def _convergence(draws: Floats) -> tuple[Any, Any]:
    if draws.shape[1] < _FEWEST_DRAWS or np.ptp(draws) == 0:
        return np.nan, np.nan
    # A summary with few values can be constant once folded, so take whichever R-hat is defined.
    with np.errstate(invalid="ignore", divide="ignore"):
        kinds = ("z_scale", "folded") if len(draws) > 1 else ()
        r_hat = np.fmax.reduce([np.nan, *(array_stats.rhat(draws, method=k) for k in kinds)])
        return r_hat, float(array_stats.ess(draws, method="bulk"))


def _collapse(ratings: Ratings, chains: Floats) -> list[str]:
    """Catch a chain that puts nearly all items in one grade, when their medians are not."""
    for shares in chains.mean(axis=1):
        top = shares.argmax()
        lower, upper = median_grades(ratings)
        elsewhere = np.mean((top < lower) | (top > upper))
        if shares[top] > 0.8 and 1 - shares[top] < elsewhere / 3 and elsewhere > 0.1:
            return [
                f"The fit collapsed: {shares[top]:.0%} of the items are in grade "
                f"{ratings.scale[top]}, against {1 - elsewhere:.0%} of their median labels. "
                + _REMEDY
            ]
    return []


def labels_switched(ratings: Ratings, probabilities: Floats) -> bool:
    """Say whether the grades would match the labels far better under other names.

    A chain that keeps switching has flat probabilities instead, though the votes are not flat.
    """
    counts = vote_counts(ratings)
    votes, grades = counts / counts.sum(axis=1, keepdims=True).clip(1), np.arange(counts.shape[1])
    cost = probabilities.T @ votes @ np.abs(grades[:, None] - grades)
    renamed = cost[linear_sum_assignment(cost)].sum() < 0.8 * np.trace(cost)
    ours, theirs = (x.max(axis=1).mean() - 1 / len(grades) for x in (probabilities, votes))
    return bool(renamed or ours < theirs / 4)
