"""Sampling the model of an exact true grade, given gold.

The coefficients are updated by Hamiltonian Monte Carlo (Neal 2011), with the Fisher information
plus the prior precision as the mass matrix. The mixture weight ``trust`` is drawn from its full
conditional. Each learned scale is slice sampled (Neal 2003) in the centred and then the
non-centred parametrisation (Yu and Meng 2011), so that it mixes whether gold says much or little.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from crowdgrade.data.arrays import Floats
from crowdgrade.inference import hamiltonian_kernels as kernels
from crowdgrade.inference.running import Chain, Sampler, run_chains
from crowdgrade.inference.schedule import Schedule
from crowdgrade.models.truth.spec import Design, Gold, Parameters, TruthSpec, regression
from crowdgrade.models.truth.terms import Variables

_STEP, _PATH = 0.55, (1.0, 2.2)  # the largest step size and the path's length, in posterior SDs
_MOST_STEPS = 50
_ACCEPTANCE = 0.85
WARM_UP = (15, 25)  # iterations before and after the mass matrix is estimated again
_DIVERGENCE = 1000  # an error in the energy, as in PyMC
_TINY = 1e-300

State = tuple[Parameters, Floats]  # and each chain's log acceptance ratio in its last trajectory


class TruthSampler(Sampler[State]):
    """Chains that start from the prior's trust and scales, and near the coefficients' mode.

    They warm up when the sampler is made. Since they share a step size and mass matrices, they
    advance together, as one state with a row for each chain.
    """

    def __init__(self, spec: TruthSpec, gold: Gold, chains: int, rng: np.random.Generator) -> None:
        self.spec, self.design, self.rng = spec, gold.design, rng
        self.data, self.priors = _gold_arrays(gold), _prior_arrays(spec)
        self.start, self.step_size = spec.draw_prior(chains, rng), _STEP
        self._estimate_mass(self._mode()[None])
        for coefficients, trust, scales in zip(*self.start, strict=True):
            scatter = rng.standard_normal(len(coefficients)) @ self._root(trust, scales)
            coefficients[:] = self.centres[0] + scatter
        self._warm_up(WARM_UP[0])
        self._estimate_mass(self.start.coefficients.copy())
        self._warm_up(WARM_UP[1])

    def init(self, rng: np.random.Generator, chains: int) -> list[State]:
        return [(self.start, np.zeros(chains))]

    def generators(self, rng: np.random.Generator, chains: int) -> list[np.random.Generator]:
        return [rng]

    def step(self, rng: np.random.Generator, state: State, draw: int, schedule: Schedule) -> State:
        return state[0], self._update(rng, state[0])

    def record(self, chain: Chain, state: State, store: bool) -> None:
        """The draws are small, so each is its own summary."""
        values = {name: x.copy() for name, x in state[0]._asdict().items()}
        chain.summaries.append(values | {"diverging": ~(state[1] > -_DIVERGENCE)})

    def monitor(self, summaries: Variables) -> Variables:
        draws = {name: np.ascontiguousarray(x[0].swapaxes(0, 1)) for name, x in summaries.items()}
        diverging = draws.pop("diverging")
        return self.spec.name(Parameters(**draws)) | {"diverging": diverging}

    def sample(self, draws: int) -> Variables:
        """Return a run of fixed length, by (chain, draw)."""
        schedule = Schedule(draws=draws, chains=len(self.start.trust))
        return run_chains(self, schedule, self.rng, lambda run: None).monitor

    def log_density(self, at: Floats, trust: float, scales: Floats) -> tuple[float, Floats]:
        """Return the log density of the gold and the coefficients ``at``, and its gradient."""
        gradient, own = np.empty(len(at)), np.empty(len(self.data.grades))
        prior = kernels.log_prior(self.priors, at, scales, gradient)
        return prior + kernels.log_likelihood(self.data, at, trust, gradient, own), gradient

    def _warm_up(self, iterations: int) -> None:
        """Adapt the step size towards the target acceptance rate."""
        for _ in range(iterations):
            log_ratios = np.nan_to_num(self._update(self.rng, self.start), nan=-np.inf)
            excess = np.exp(log_ratios.clip(max=0)).mean() - _ACCEPTANCE
            self.step_size = min(self.step_size * math.exp(0.5 * excess), _STEP)

    def _update(self, rng: np.random.Generator, at: Parameters) -> Floats:
        """Update every variable once, in place. Return each chain's log acceptance ratio."""
        (coefficients, trust, scales), log_ratios = at, np.empty(len(at.trust))
        for chain, (jitter, length) in enumerate(rng.random((len(trust), 2)).tolist()):
            size = self.step_size * (0.5 + 0.6 * jitter)
            steps = min(math.ceil((_PATH[0] + (_PATH[1] - _PATH[0]) * length) / size), _MOST_STEPS)
            now = coefficients[chain], scales[chain], trust[chain]
            root = self._root(trust[chain], scales[chain])
            trust[chain], log_ratios[chain] = kernels.move(
                rng, self.data, self.priors, *now, root, size, steps
            )
        return log_ratios

    def _mode(self) -> Floats:
        """Return the regression's posterior mode, with next to no weight on the crowd model."""
        mean, unit = self.priors.mean, self.priors.sd.clip(max=1)
        trust, scales = min(0.05, self.spec.trust), np.exp(self.priors.log_medians)

        def loss(standard: Floats) -> tuple[float, Floats]:
            value, gradient = self.log_density(mean + unit * standard, float(trust), scales)
            return -value, -gradient * unit

        start, bounds = np.zeros(len(mean)), [(-12, 12)] * len(mean)
        best = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, tol=1e-4)
        return mean + unit * best.x

    def _estimate_mass(self, centres: Floats) -> None:
        """From now on, base the mass matrix on the mean Fisher information at these points."""
        self.centres = centres
        self.information: dict[float, Floats] = {}
        self.roots: dict[tuple[float, ...], Floats] = {}

    def _root(self, trust: float, scales: Floats) -> Floats:
        """Return a square root of the inverse mass matrix. It may depend on trust and the scales,
        which are fixed during a trajectory. They are rounded so that few roots are computed."""
        trust = int(trust * 5) / 5
        key = (trust, *(round(2 * math.log(scale)) / 2 for scale in scales))
        if key not in self.roots:
            if trust not in self.information:
                parts = (_information(self.design, centre, trust) for centre in self.centres)
                self.information[trust] = sum(parts, np.zeros(())) / len(self.centres)
            mass = self.information[trust]
            prior = self.spec.terms.sds(np.exp([key[1:]]))[0] ** -2
            # The ridge keeps the factor real where columns repeat and their priors are flat.
            lower = np.linalg.cholesky(mass + np.diag(prior + 1e-9 * mass.diagonal()))
            self.roots[key] = solve_triangular(lower, np.eye(len(mass)), lower=True).copy("C")
        return self.roots[key]


def _information(design: Design, coefficients: Floats, trust: float) -> Floats:
    probabilities, distance, inverse_sd = regression(design, coefficients[None])
    parts = [distance * inverse_sd * design.location, distance**2 * design.noise]
    scores = np.concatenate([*parts, design.logit_offset.transpose(1, 0, 2)], axis=2)
    scores -= (probabilities * scores).sum(axis=0)
    own = (1 - trust) * probabilities
    scores *= own / np.sqrt(own + trust * design.crowd.T[..., None] + _TINY)
    flat = scores.reshape(-1, scores.shape[2])
    return flat.T @ flat


def _gold_arrays(gold: Gold) -> kernels.GoldArrays:
    design, (n, n_grades, n_pulls) = gold.design, gold.design.logit_offset.shape
    blocks = [design.location, design.noise, design.logit_offset.reshape(-1, n_pulls)]
    rows = np.column_stack(
        [*np.arange(2 * n).reshape(2, n), np.arange(n * n_grades).reshape(n, n_grades) + 2 * n]
    )
    matrix = sparse.block_diag([*map(sparse.csr_array, blocks)], format="csr")[rows.ravel()]
    starts, columns = (x.astype(np.uint32) for x in (matrix.indptr, matrix.indices))
    grades, crowd = gold.grades.astype(np.int64), design.crowd[np.arange(n), gold.grades]
    return kernels.GoldArrays(starts, columns, matrix.data, design.mean, grades, crowd, n_grades)


def _prior_arrays(spec: TruthSpec) -> kernels.PriorArrays:
    terms = spec.terms
    return kernels.PriorArrays(
        *(terms.mean, terms.sd, terms.df, terms.scale_of),
        np.log([scale.median for scale in terms.scales]),
        np.array([scale.sd for scale in terms.scales], float),
        np.log(spec.trust_prior + _TINY) if spec.trust else np.empty(0),
    )
