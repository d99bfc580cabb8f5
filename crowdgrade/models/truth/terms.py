"""The parts that a model of the truth is built from: named blocks of coefficients.

A term knows its prior, its columns for any items, and how to declare itself in PyMC. It knows
nothing of the likelihood. It is a frozen dataclass of numbers, arrays and text, and a saved fit
stores its fields, so the meaning of a released term must never change.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.special import betaln, log_ndtr, ndtri, stdtrit

from crowdgrade.data.arrays import Floats, Ints

Variables = dict[str, np.ndarray]  # draws by name, each with the same leading axes


@dataclass(frozen=True)
class Scale:
    """A learned scale, whose logarithm is Normal(log ``median``, ``deviation``).

    If it is cut off at the ``most``, the sampler of its likelihood must know that.
    """

    name: str
    median: float
    deviation: float = 0.7
    most: float | None = None

    def log_prior(self, value: Floats) -> Floats:
        """Return the log density of its logarithm, less a constant."""
        return -((np.log(value / self.median) / self.deviation) ** 2) / 2

    def log_density(self, value: Floats) -> Floats:
        """Return the log density of the scale itself."""
        kept = (
            0 if self.most is None else log_ndtr(np.log(self.most / self.median) / self.deviation)
        )
        return self.log_prior(value) - np.log(value * self.deviation * math.tau**0.5) - kept

    def quantile(self, level: Floats) -> Floats:
        return self.median * np.exp(self.deviation * ndtri(level))

    def declare(self) -> Any:
        """Return the variable of the current PyMC model, which terms may share."""
        import pymc as pm  # a saved fit opens without PyMC

        if self.name in (model := pm.modelcontext(None)):
            return model[self.name]
        given, log = (np.log(self.median), self.deviation), pm.distributions.transforms.log
        if self.most is None:
            return pm.LogNormal(self.name, *given)
        whole = pm.LogNormal.dist(*given)
        return pm.Truncated(self.name, whole, upper=self.most, default_transform=log)


@dataclass(frozen=True, eq=False)
class Prior:
    """Of each coefficient: Student's t with ``freedom`` degrees, which is normal at infinity."""

    scale: float | Floats | Scale
    mean: float | Floats = 0.0
    freedom: float = math.inf

    def log_density(self, values: Floats) -> Floats:
        """The scale must be fixed."""
        assert not isinstance(self.scale, Scale)
        squares, freedom = ((values - self.mean) / self.scale) ** 2, self.freedom
        if math.isinf(freedom):
            return -squares / 2 - np.log(self.scale * math.tau**0.5)
        total = np.log(self.scale * freedom**0.5) + betaln(0.5, freedom / 2)
        return -(freedom + 1) / 2 * np.log1p(squares / freedom) - total


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """A coefficient for each of the ``labels`` of ``dim`` or, without a ``dim``, just one."""

    name: str
    prior: Prior
    dim: str | None = None
    labels: Any = (None,)

    kinds: ClassVar[dict[str, type["Term"]]] = {}

    def __init_subclass__(cls) -> None:
        Term.kinds[cls.__name__] = cls

    def __len__(self) -> int:
        return len(self.labels)

    @abstractmethod
    def columns(self, features: Any, items: Ints) -> Floats:
        """Return what the coefficients multiply, with the items first and the coefficients last."""

    def matrix(self, features: Any, items: Ints) -> sparse.csr_array:
        """Return the same as a sparse matrix."""
        return sparse.csr_array(self.columns(features, items))

    def opened(self) -> "Term":
        """Return the term for new items. Any coefficients that it adds come from the prior."""
        return self

    def declare(self) -> Any:
        """Add the term to the current PyMC model, and return its coefficients as a vector."""
        import pymc as pm
        import pytensor.tensor as pt

        prior = self.prior
        scale = prior.scale.declare() if isinstance(prior.scale, Scale) else prior.scale
        given = {"mu": prior.mean, "sigma": scale, "dims": self.dim}
        if math.isinf(prior.freedom):
            return pt.atleast_1d(pm.Normal(self.name, **given))
        return pt.atleast_1d(pm.StudentT(self.name, nu=prior.freedom, **given))


class Intercept(Term):
    def columns(self, features: Any, items: Ints) -> Floats:
        return np.ones((len(items), 1))


@dataclass(frozen=True, eq=False)
class Factor(Term):
    """An effect for each level of a grouping. ``dim`` names it among the ``ItemMetadata``.

    Once ``open``, a last level takes every item whose own the fit has not seen.
    """

    open: bool = False

    def values(self, features: Any, items: Ints) -> Floats:
        """Return what each item's effect multiplies."""
        return np.ones(len(items))

    def matrix(self, features: Any, items: Ints) -> sparse.csr_array:
        level = features.levels(str(self.dim), items)
        values = self.values(features, items) * ((level >= 0) | self.open)
        cells = np.arange(len(items)), level % len(self)
        return sparse.csr_array((values, cells), shape=(len(items), len(self)))

    def columns(self, features: Any, items: Ints) -> Floats:
        return self.matrix(features, items).toarray()

    def opened(self) -> Term:
        return replace(self, labels=[*self.labels, None], open=True)


class Terms:
    """Some terms' coefficients, end to end. A term without any is left out.

    Attributes
    ----------
    places : dict of slices
    scales : list of Scale
        Those that are learned.
    mean, freedom : (coefficient,) arrays
    scale_of : (coefficient,) array
        A position among ``scales``, or −1 if the prior's scale is fixed.
    deviation : (coefficient,) array
        The fixed scale, or the median of the learned one.
    """

    def __init__(self, terms: Iterable[Term]) -> None:
        self.terms = [term for term in terms if len(term)]
        ends = np.cumsum([len(term) for term in self], dtype=int)
        self.places = {t.name: slice(end - len(t), end) for t, end in zip(self, ends, strict=True)}
        scales = [term.prior.scale for term in self]
        self.scales = list(dict.fromkeys(s for s in scales if isinstance(s, Scale)))
        self.mean = self._each(term.prior.mean for term in self)
        self.freedom = self._each(term.prior.freedom for term in self)
        self.deviation = self._each(s.median if isinstance(s, Scale) else s for s in scales)
        positions = (self.scales.index(s) if isinstance(s, Scale) else -1 for s in scales)
        self.scale_of = self._each(positions).astype(int)
        self._heavy = np.flatnonzero(np.isfinite(self.freedom))

    def __iter__(self) -> Iterator[Term]:
        return iter(self.terms)

    def _each(self, values: Iterable[Any]) -> Floats:
        pairs = zip(self, values, strict=True)
        return np.concatenate([[], *(np.broadcast_to(x, len(term)) for term, x in pairs)])

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Each variable's dimensions."""
        own = {term.name: (term.dim,) if term.dim else () for term in self}
        return own | {scale.name: () for scale in self.scales}

    @property
    def coords(self) -> dict[str, Any]:
        return {term.dim: term.labels for term in self if term.dim}

    def columns(self, features: Any, items: Ints) -> Floats:
        return np.concatenate([term.columns(features, items) for term in self], axis=-1)

    def matrix(self, features: Any, items: Ints) -> sparse.csr_array:
        return sparse.hstack([term.matrix(features, items) for term in self], format="csr")

    def declare(self) -> Any:
        """Add the terms to the current PyMC model, and return all their coefficients."""
        import pytensor.tensor as pt

        return pt.concatenate([term.declare() for term in self])

    def deviations(self, scales: Floats) -> Floats:
        """Return the priors' scales by (draw, coefficient), given the learned by (draw, scale)."""
        deviations, learned = np.tile(self.deviation, (len(scales), 1)), self.scale_of >= 0
        deviations[:, learned] = scales[:, self.scale_of[learned]]
        return deviations

    def log_prior(self, coefficients: Floats, deviations: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients' log prior, less terms that they are not in, and its gradient."""
        standard, freedom = (coefficients - self.mean) / deviations, self.freedom[self._heavy]
        cost, slope = standard**2, -standard / deviations
        slope[:, self._heavy] *= (freedom + 1) / (freedom + cost[:, self._heavy])
        cost[:, self._heavy] = (freedom + 1) * np.log1p(cost[:, self._heavy] / freedom)
        return -cost.sum(axis=1) / 2, slope

    def log_priors(self, draws: Variables) -> Variables:
        """Return the log density of each learned scale, and of the terms that have none."""
        fixed = {t.name: t.prior for t in self if not isinstance(t.prior.scale, Scale)}
        priors: dict[str, Prior | Scale] = {**fixed, **{x.name: x for x in self.scales}}
        return {name: x.log_density(draws[name].astype(float)) for name, x in priors.items()}

    def quantiles(self, levels: Floats, scale_levels: Floats) -> tuple[Floats, Floats]:
        """Turn uniform numbers into prior draws of the coefficients and of the learned scales."""
        scales, standard = np.empty(scale_levels.shape), ndtri(levels)
        for n, scale in enumerate(self.scales):
            scales[:, n] = scale.quantile(scale_levels[:, n])
        standard[:, self._heavy] = stdtrit(self.freedom[self._heavy], levels[:, self._heavy])
        return self.mean + self.deviations(scales) * standard, scales

    def name(self, coefficients: Floats, scales: Floats) -> Variables:
        """Split draws into the declared variables. The last axes are those of this class."""
        named = {
            t.name: coefficients[..., at if t.dim else at.start]
            for t, at in zip(self, self.places.values(), strict=True)
        }
        return named | {scale.name: scales[..., n] for n, scale in enumerate(self.scales)}

    def gather(self, draws: Variables) -> Floats:
        """Join named draws into coefficients: the reverse of :meth:`name`."""
        parts = [draws[t.name] if t.dim else draws[t.name][..., None] for t in self]
        return np.concatenate(parts, axis=-1)

    def opened(self, draws: Variables, rng: np.random.Generator) -> tuple["Terms", Variables]:
        """Return the terms for new items, and pooled ``draws`` with their new levels added."""
        terms, draws = Terms(term.opened() for term in self), dict(draws)
        for old, new in zip(self, terms, strict=True):
            if more := len(new) - len(old):
                prior, shape = new.prior, (len(draws[new.name]), more)
                added = rng.standard_normal(shape, np.float32)
                if math.isfinite(prior.freedom):
                    added /= np.sqrt(rng.chisquare(prior.freedom, shape) / prior.freedom)
                scale = prior.scale
                added *= draws[scale.name][:, None] if isinstance(scale, Scale) else scale
                draws[new.name] = np.hstack([draws[new.name], prior.mean + added])
        return terms, draws
