"""The second stage: from readings, a likelihood and terms to draws that have been diagnosed."""

import math
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from crowdgrade.data.tallies import spaced
from crowdgrade.data.wording import count
from crowdgrade.inference.diagnosis import Diagnosis, shortfall_of, summarise
from crowdgrade.models.truth.terms import Terms, Variables
from crowdgrade.storage.layout import plain

CHAINS = 4
DIVERGING = "diverging"
LOOSELY = "scales"  # a summary that no table shows, on which the chains need only agree loosely
_LOOSE_R_HAT = 1.1
_FIRST_DRAWS, _MOST_DRAWS = 250, 3000  # of each chain
_MOST_DIVERGING = 0.01  # of the draws

# The readings: what the terms and the likelihood know of the items.
R = TypeVar("R", contravariant=True)
S = TypeVar("S")


class Sampler(Protocol):
    """Chains that have warmed up."""

    def sample(self, draws: int) -> Variables:
        """Go on, and return by (chain, draw) what its monitor reads, and any ``diverging``."""

    def kept(self) -> Variables:
        """Hand over the declared variables, by (chain, draw), for some or all of the draws."""


class Likelihood(Protocol[R]):
    """What is seen of the truth, given the sum of the terms, and the variables that this adds."""

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of what its sampler and its monitor add. Scalars may be left out."""

    @property
    def coords(self) -> dict[str, Any]: ...

    def sampler(self, features: R, terms: Terms, chains: int, rng: np.random.Generator) -> Sampler:
        """Start the chains."""

    def monitor(self, features: R, terms: Terms, draws: Variables) -> Variables:
        """Summarise some draws for the diagnosis, each by (chain, draw) and at most one more."""

    def declare(self, features: R, terms: Terms) -> None:
        """Add the terms, its own variables and what was seen to the current PyMC model."""


class Chains(NamedTuple):
    """The variables, and the summaries that were diagnosed, by chain and draw."""

    draws: xr.Dataset
    monitor: xr.Dataset

    def pooled(self, n: int, first: int | None = None) -> xr.Dataset:
        """Return ``n`` draws along ``sample``. The ``first`` of them run evenly through each chain
        in turn, so that they can be laid out as chains again."""
        total = self.draws.sizes["chain"] * self.draws.sizes["draw"]
        chosen = spaced(total, first or n)
        rest = np.setdiff1d(np.arange(total), chosen)
        chosen = np.r_[chosen, rest[spaced(len(rest), n - len(chosen))]]
        chain, draw = (xr.Variable("sample", x) for x in divmod(chosen, self.draws.sizes["draw"]))
        return self.draws.isel(chain=chain, draw=draw)


@dataclass(frozen=True, eq=False)
class SecondStage(Generic[S]):
    """A model of the truth. The ``terms`` add up to each item's latent score."""

    features: S
    likelihood: Likelihood[S]
    terms: Terms

    def sample(
        self,
        rng: np.random.Generator,
        *,
        least: int = 0,
        draws: int = _FIRST_DRAWS,
        most: int = _MOST_DRAWS,
        chains: int = CHAINS,
    ) -> Chains:
        """Make ``draws`` a chain, and at ``least`` so many in all. Then go on in rounds until the
        diagnosis passes, or each chain has made the ``most``."""
        sampler = self.likelihood.sampler(self.features, self.terms, chains, rng)
        rounds, drawn, draws = [], 0, max(draws, -(-least // chains))
        while True:
            new = sampler.sample(draws)
            stats = {DIVERGING: new[DIVERGING].astype(np.int8)} if DIVERGING in new else {}
            rounds.append(self.likelihood.monitor(self.features, self.terms, new) | stats)
            monitor, drawn = self.label(joined(rounds)), drawn + draws
            if drawn >= most or not (shortfall := _shortfall(monitor)) > 1:
                return Chains(self.label(sampler.kept()), monitor)
            draws = min(math.ceil(drawn * np.clip(shortfall - 1, 0.25, 1)), most - drawn)

    def declare(self) -> Any:
        """Return the PyMC model."""
        import pymc as pm  # a saved fit opens without PyMC

        with pm.Model(coords=self.coords, model=None) as model:
            self.likelihood.declare(self.features, self.terms)
        return model

    @property
    def coords(self) -> dict[str, Any]:
        coords = self.terms.coords | self.likelihood.coords
        return {dim: plain(pd.Index(x, tupleize_cols=False)) for dim, x in coords.items()}

    def label(self, values: Variables, axes: tuple[str, ...] = ("chain", "draw")) -> xr.Dataset:
        """Name the dimensions of draws whose leading ``axes`` are these."""
        dims = self.terms.dims | self.likelihood.dims
        group = xr.Dataset({name: ((*axes, *dims.get(name, ())), x) for name, x in values.items()})
        return group.assign_coords({d: x for d, x in self.coords.items() if d in group.dims})


def diagnose(monitor: xr.Dataset) -> Diagnosis:
    """Judge a second stage by the summaries that it monitored."""
    summary, problems = summarise(summaries(monitor)), []
    if shortfall_of(summary) > 1:
        problems.append(
            "The draws behind the tables have not settled: R-hat is up to "
            f"{summary['r_hat'].max():.3f}, and ESS down to {summary['ess_bulk'].min():,.0f}. "
            "Raise draws, or try another seed."
        )
    if _loose_shortfall(monitor) > 1:
        problems.append(
            "The chains differ on the learned scales. Raise sweeps, or try another seed."
        )
    if not all(np.isfinite(values).all() for values in monitor.values()):
        problems.append(
            "The model of the true grade has draws that are not finite. Use milder priors."
        )
    if DIVERGING in monitor and monitor[DIVERGING].mean() > _MOST_DIVERGING:
        problems.append(
            f"The model of the true grade had {count(int(monitor[DIVERGING].sum()), 'divergence')} "
            f"in {monitor[DIVERGING].size:,} draws, so they may be biased. Use milder priors."
        )
    return Diagnosis(tuple(problems), summary, 0.0)


def summaries(monitor: xr.Dataset) -> xr.Dataset:
    """Keep what is held to the usual thresholds."""
    return monitor.drop_vars([DIVERGING, LOOSELY], errors="ignore")


def joined(rounds: list[Variables]) -> Variables:
    return {name: np.concatenate([drawn[name] for drawn in rounds], axis=1) for name in rounds[0]}


def _shortfall(monitor: xr.Dataset) -> float:
    return max(shortfall_of(summarise(summaries(monitor))), _loose_shortfall(monitor))


def _loose_shortfall(monitor: xr.Dataset) -> float:
    if LOOSELY not in monitor:
        return 0.0
    return (summarise(monitor[[LOOSELY]])["r_hat"].max() - 1) / (_LOOSE_R_HAT - 1)
