"""The second stage for an exact true grade: sampled given gold, or drawn from its prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from crowdgrade.inference.running import Run, run_chains
from crowdgrade.inference.schedule import Schedule
from crowdgrade.inference.truth_sampler import WARM_UP, TruthSampler
from crowdgrade.methods.second_stage import DIVERGING, Chains, coordinates, label, next_round
from crowdgrade.models.truth.features import Features
from crowdgrade.models.truth.spec import Gold, TruthSpec, mixture
from crowdgrade.models.truth.terms import Variables

_CHAINS, _FIRST_DRAWS, _MOST_DRAWS = 4, 250, 3000
_MONITORED = 200  # items
_EXPECTED = {"expected_share": ("grade",), "expected_mean": ("group",)}


@dataclass(frozen=True, eq=False)
class ExactStage:
    """A grade comes from the crowd model with probability ``trust``, or else from a regression.

    The ``gold`` brings its own predictors, from fits that did not know its grades.
    """

    features: Features
    spec: TruthSpec
    gold: Gold | None

    def sample(
        self,
        rng: np.random.Generator,
        *,
        least: int = 0,
        draws: int = _FIRST_DRAWS,
        chains: int = _CHAINS,
    ) -> Chains:
        """Make ``draws`` a chain, and at ``least`` so many in all. With gold, then go on in rounds
        until the diagnosis passes."""
        spec, terms, draws = self.spec, self.spec.terms, max(draws, -(-least // chains))
        if self.gold is None:  # the draws are independent, so there is nothing to diagnose
            drawn = spec.name(spec.draw_prior(chains * draws, rng))
            drawn = {name: x.reshape(chains, draws, *x.shape[1:]) for name, x in drawn.items()}
            return Chains(label(drawn, terms.dims, terms.coords), xr.Dataset())

        schedule = Schedule(draws=draws, chains=chains, most_draws=_MOST_DRAWS)
        sampler = _MonitoredSampler(self.features, spec, self.gold, chains, rng)
        run = run_chains(
            sampler, schedule, rng, lambda run: next_round(run.done, self._monitor(run))
        )
        variables = {n: x for n, x in run.monitor.items() if n not in (*_EXPECTED, DIVERGING)}
        return Chains(label(variables, terms.dims, terms.coords), self._monitor(run))

    def _monitor(self, run: Run) -> xr.Dataset:
        """Return the scalar parameters, and the shares and means that each draw expects."""
        terms = self.spec.terms
        names = ["shift", "log_noise", "trust", *(scale.name for scale in terms.scales), *_EXPECTED]
        values = {name: run.monitor[name] for name in names if name in run.monitor}
        values[DIVERGING] = run.monitor[DIVERGING].astype(np.int8)
        ran = {"tune": sum(WARM_UP), "most_draws": run.done.most_draws}
        return label(values, terms.dims | _EXPECTED, terms.coords).assign_attrs(ran)

    def declare(self) -> Any:
        """Return the PyMC model."""
        import pymc as pm  # a saved fit opens without PyMC

        from crowdgrade.models.truth.declaration import declare_truth

        with pm.Model(coords=coordinates(self.spec.terms.coords), model=None) as model:
            declare_truth(self.spec, self.gold)
        return model


class _MonitoredSampler(TruthSampler):
    def __init__(self, features: Features, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.features = features

    def monitor(self, summaries: Variables) -> Variables:
        draws = super().monitor(summaries)
        return draws | expected_figures(self.features, self.spec, draws)


def expected_figures(features: Features, spec: TruthSpec, draws: Variables) -> Variables:
    """Return the grades' shares and the groups' means, over some items from every group."""
    group = features.levels("group", features.items).clip(0)
    sizes = np.bincount(group)
    each, members = max(_MONITORED // len(sizes), 2), np.argsort(group, kind="stable")
    within = (np.arange(each) + 0.5) / each * sizes[:, None]
    items = members[(sizes.cumsum() - sizes)[:, None] + within.astype(int)].ravel()
    design, trust = spec.design(features, items), draws["trust"]
    shares = np.empty((*trust.shape, len(sizes), features.n_grades))
    for chain, coefficients in enumerate(spec.terms.gather(draws)):
        probabilities = mixture(design, coefficients, trust[chain])
        shares[chain] = probabilities.reshape(len(probabilities), len(sizes), each, -1).mean(axis=2)
    expected = {"expected_share": sizes / sizes.sum() @ shares}
    if features.metadata.group is not None:
        expected["expected_mean"] = shares @ np.arange(features.n_grades)
    return expected
