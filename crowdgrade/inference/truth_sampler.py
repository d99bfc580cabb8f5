"""Sampling the model of the true grade, given gold. All chains move together, as rows of arrays.

The coefficients take a step of Hamiltonian Monte Carlo, with the Fisher information as the mass.
``trust`` is drawn from its conditional. The groups' scale moves twice, once with the group effects
held and once with them stretched along, so that it mixes whether the gold says much or little.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.optimize import minimize
from scipy.special import softmax

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.data.tallies import draw_categories
from crowdgrade.inference.diagnosis import MAX_R_HAT, MIN_ESS, summarise
from crowdgrade.models.truth.readings import Design
from crowdgrade.models.truth.spec import (
    GROUP_SCALE_DEVIATION,
    TRUST_LEVELS,
    Parameters,
    TruthSpec,
    regression,
)

_LEAPS, _STEP = 6, 0.6  # the longest step, in posterior deviations
_ACCEPTANCE = 0.8
_WARM_UP = 30
_CHAINS, _ROUND, _MORE_ROUNDS = 4, 250, 11
_TINY = 1e-300


class TruthSampler:
    """Chains that start from the prior's trust and scale, and about the coefficients' mode."""

    def __init__(
        self, spec: TruthSpec, design: Design, gold: Ints, chains: int, rng: np.random.Generator
    ) -> None:
        self.spec, self.rng, self.design = spec, rng, design
        self.at_gold = gold, np.arange(len(gold))
        self.crowd = design.crowd[self.at_gold[::-1]][:, None]
        self.pull = design.pull.transpose(1, 0, 2).reshape(-1, design.pull.shape[2])
        self.groups = spec.places["group_effect"]
        self.centre, self.step = self._mode(), _STEP
        self.roots: dict[tuple[float, float], Floats] = {}

        self.state = spec.draw_prior(chains, rng)
        spread = self._roots() @ rng.standard_normal((chains, len(self.centre), 1))
        self.state.coefficients[:] = self.centre + 1.5 * spread[..., 0]
        for _ in range(_WARM_UP):
            self.step = min(self.step * np.exp(0.3 * (self._move() - _ACCEPTANCE)), _STEP)

    def sample(self, draws: int) -> Parameters:
        """Go on, and return the new draws by (chain, draw)."""
        kept = []
        for _ in range(draws):
            self._move()
            kept.append([values.copy() for values in self.state])
        return Parameters(*(np.stack(values, axis=1) for values in zip(*kept, strict=True)))

    def log_density(self, at: Parameters) -> tuple[Floats, Floats, Floats]:
        """Return the terms that involve the coefficients, their gradient, and q at the gold."""
        design = self.design
        chances, distance, sharpness = regression(design, at.coefficients)
        regressed = chances[self.at_gold]
        own = (1 - at.trust) * regressed
        likelihood = at.trust * self.crowd + own + _TINY
        surprise = np.negative(chances, out=chances)
        surprise[self.at_gold] += 1
        surprise *= own / likelihood
        along = surprise * distance
        gradient = np.concatenate([
            design.location.T @ (along.sum(axis=0) * sharpness),
            design.noise.T @ (along * distance).sum(axis=0),
            self.pull.T @ surprise.reshape(len(self.pull), len(at.trust)),
        ])  # fmt: skip
        prior, slope = self.spec.log_prior(at)
        return np.log(likelihood).sum(axis=0) + prior, gradient.T + slope, regressed

    def _move(self) -> float:
        """Update every variable once, and return the share of the chains whose leap was kept."""
        with np.errstate(over="ignore", invalid="ignore"):  # a leap that diverges is rejected
            if self.groups.stop > self.groups.start:
                self._move_scale()
            accepted, regressed = self._leap()
        levels = TRUST_LEVELS[:, None, None]
        fit = np.log(levels * self.crowd + (1 - levels) * regressed + _TINY).sum(axis=1).T
        chances = softmax(fit + np.log(self.spec.trust_prior), axis=1)
        self.state.trust[:] = TRUST_LEVELS[draw_categories(self.rng, chances)]
        return float(accepted.mean())

    def _leap(self) -> tuple[Bools, Floats]:
        now, rng, roots = self.state, self.rng, self._roots()
        before, gradient, regressed = self.log_density(now)
        momentum = rng.standard_normal(gradient.shape)
        before -= (momentum**2).sum(axis=1) / 2
        step = self.step * rng.uniform(0.5, 1.3, (len(before), 1))
        new = now._replace(coefficients=now.coefficients.copy())
        kick = (gradient[:, None] @ roots)[:, 0]
        for _ in range(_LEAPS):
            momentum += step / 2 * kick
            new.coefficients[:] += step * (roots @ momentum[..., None])[..., 0]
            after, gradient, proposed = self.log_density(new)
            kick = (gradient[:, None] @ roots)[:, 0]
            momentum += step / 2 * kick
        accepted = self._accept(after - (momentum**2).sum(axis=1) / 2 - before)
        now.coefficients[accepted] = new.coefficients[accepted]
        return accepted, np.where(accepted, proposed, regressed)

    def _move_scale(self) -> None:
        now, rng = self.state, self.rng
        effects, scale = now.coefficients[:, self.groups], now.group_scale

        def log_prior(value: Floats) -> Floats:
            return -((np.log(value / self.spec.group_scale) / GROUP_SCALE_DEVIATION) ** 2) / 2

        # With the effects held, the proposal is their own conditional under a flat prior.
        drawn = np.sqrt((effects**2).sum(axis=1) / rng.chisquare(effects.shape[1], len(scale)))
        np.copyto(scale, drawn, where=self._accept(log_prior(drawn) - log_prior(scale)))

        growth = np.exp(rng.normal(0, rng.uniform(0.4, 1.2), len(scale)))
        new = Parameters(now.coefficients.copy(), now.trust, scale * growth)
        new.coefficients[:, self.groups] *= growth[:, None]
        gain = self.log_density(new)[0] - self.log_density(now)[0]
        accepted = self._accept(gain + log_prior(new.group_scale) - log_prior(scale))
        effects[accepted] *= growth[accepted, None]
        scale[accepted] *= growth[accepted]

    def _accept(self, gain: Floats) -> Bools:
        return gain > -self.rng.standard_exponential(len(gain))

    def _mode(self) -> Floats:
        """Return the regression's best coefficients, with next to no trust in the crowd model."""
        spec = self.spec
        trust, scale = np.array([0.05]), np.array([spec.group_scale])
        unit = spec.deviations(scale)

        def loss(standard: Floats) -> tuple[float, Floats]:
            at = Parameters(spec.mean + unit * standard, trust, scale)
            value, gradient, _ = self.log_density(at)
            return -value[0], -(gradient * unit)[0]

        start, bounds = np.zeros(len(spec.mean)), [(-12, 12)] * len(spec.mean)
        best = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, tol=1e-5)
        return spec.mean + unit[0] * best.x

    def _roots(self) -> Floats:
        """Return each chain's root of the inverse mass, which may depend on what a leap holds."""
        trusts = np.floor(self.state.trust * 5) / 5
        scales = np.exp(np.round(2 * np.log(self.state.group_scale)) / 2)
        keys = list(zip(trusts, scales * (self.groups.stop > self.groups.start), strict=True))
        for key in set(keys) - self.roots.keys():
            prior = self.spec.deviations(np.array(key[1:]))[0] ** -2
            mass = self._information(key[0]) + np.diag(prior)
            self.roots[key] = np.linalg.inv(np.linalg.cholesky(mass)).T
        return np.stack([self.roots[key] for key in keys])

    def _information(self, trust: float) -> Floats:
        design = self.design
        chances, distance, sharpness = regression(design, self.centre[None])
        parts = [distance * sharpness * design.location, distance**2 * design.noise]
        scores = np.concatenate([*parts, design.pull.transpose(1, 0, 2)], axis=2)
        scores -= (chances * scores).sum(axis=0)
        own = (1 - trust) * chances
        scores *= own / np.sqrt(own + trust * design.crowd.T[..., None] + _TINY)
        flat = scores.reshape(-1, scores.shape[2])
        return flat.T @ flat


def sample_until_settled(
    spec: TruthSpec, design: Design, gold: Ints, least: int, rng: np.random.Generator
) -> tuple[Parameters, xr.Dataset]:
    """Sample in rounds until the summaries pass. Return at least ``least`` draws, and those."""
    sampler = TruthSampler(spec, design, gold, _CHAINS, rng)
    draws = sampler.sample(max(_ROUND, -(-least // _CHAINS)))
    for _ in range(_MORE_ROUNDS):
        if not truth_problems(summarise(_monitor(spec, draws))):
            break
        more = zip(draws, sampler.sample(_ROUND), strict=True)
        draws = Parameters(*(np.concatenate(pair, axis=1) for pair in more))
    return draws, _monitor(spec, draws)


def truth_problems(summary: pd.DataFrame) -> tuple[str, ...]:
    r_hat, ess = summary["r_hat"].max(), summary["ess_bulk"].min()
    problem = (
        f"The model of the true grade has not settled: R-hat is up to {r_hat:.3f}, and ESS down "
        f"to {ess:,.0f}. Raise draws, or try another seed."
    )
    return (problem,) if r_hat > MAX_R_HAT or ess < MIN_ESS else ()


def _monitor(spec: TruthSpec, draws: Parameters) -> xr.Dataset:
    first = {
        name: draws.coefficients[..., at.start]
        for name, at in spec.places.items()
        if at.stop > at.start
    }
    values = {name: first[name] for name in ("shift", "slope", "log_noise")} | {
        "trust": draws.trust
    }
    if "group_effect" in first:
        values["group_scale"] = draws.group_scale
    return xr.Dataset({name: (("chain", "draw"), x) for name, x in values.items()})
