"""Between the model's named terms and the arrays that the kernels work on."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.inference.reference.linear import by_item, conditional_variances
from crowdgrade.inference.reference.state import TERMS, PaddedMatrix, Problem, State
from crowdgrade.models.reference.features import StudyFeatures
from crowdgrade.models.reference.spec import ReferenceSpec, entries
from crowdgrade.models.truth.terms import LevelEffects, Scale, Terms, Variables

_OWN = ("item_effect", "log_difficulty", "log_consistency", "log_stretch")  # as in State.scales
_DENSE = 200  # coefficients that the preconditioner solves for exactly


class Arrays:
    """A model and its labels as a ``problem``, with the means to start and to read a chain."""

    def __init__(self, spec: ReferenceSpec, features: StudyFeatures) -> None:
        self.spec, self.linear = spec, Terms([*spec.location, *spec.raters])
        linear, own, labels = self.linear, {t.name: t for t in spec.own}, len(features.place)
        self.scales = [own[n].prior.scale if n in own else None for n in _OWN] + [*linear.scales]
        kind, shared, single = _designs(spec.location, features)
        rows = np.arange(labels)
        rater_columns, signs = np.empty((labels, 0), np.uint32), np.empty(0)
        for term in spec.raters:
            columns, more = entries(term, features, rows)
            columns = (columns + linear.places[term.name].start).astype(np.uint32)
            rater_columns, signs = np.hstack([rater_columns, columns]), np.r_[signs, -more]
        n_items, rater = len(features.rated), features.rater * ("severity" in linear.places)
        cells, cell = np.unique(rater.astype(int) * n_items + features.place, return_inverse=True)
        positions = (
            np.searchsorted(features.place, np.arange(n_items + 1)),
            features.place,
            rater,
            features.grade,
            cell,
            cells % n_items,
            np.searchsorted(cells // n_items, np.arange(rater.max() + 2)),
            kind,
        )
        self.problem = Problem._make([
            *(x.astype(np.uint32) for x in positions),
            shared,
            single,
            np.ascontiguousarray(rater_columns.T),
            signs,
            linear.mean,
            linear.sd,
            np.where(linear.scale_of < 0, -1, linear.scale_of + TERMS),
            np.where(np.isfinite(linear.df), linear.df, 0.0),
            *_blocks(spec, linear, features),
            np.array(own["log_width"].prior.mean if "log_width" in own else [], float),
            np.array([name in own for name in _OWN]),
        ])  # fmt: skip

    def start(self, rng: np.random.Generator) -> State:
        """Scatter the scales and cutpoints about their priors' medians."""
        problem, priors = self.problem, [s if isinstance(s, Scale) else None for s in self.scales]
        moments = np.array([(np.log(s.median), s.sd**2) if s else (0, 1) for s in priors])
        scales = np.column_stack([rng.normal(moments[:, 0], 0.4), moments])
        cutpoints = self.spec.to_cutpoints @ np.exp(rng.normal(problem.log_width, 0.3))
        n_items, n_raters = len(problem.starts) - 1, int(problem.rater.max()) + 1
        return State._make([
            problem.mean.copy(),
            by_item(problem, problem.mean, np.empty(n_items)),
            *(np.zeros(n) for n in (n_items, n_items, n_raters, n_raters)),
            np.r_[-np.inf, cutpoints, np.inf],
            scales,
            self.linear.sd**-2,
            *np.ones((3, len(problem.item))),
            np.zeros((0, 0)),
        ])  # fmt: skip

    def summary(self, state: State) -> Variables:
        """Return the declared variables that do not grow with the study."""
        scales = zip(self.scales, np.exp(state.scales[:, 0]), strict=True)
        named = {scale.name: value for scale, value in scales if isinstance(scale, Scale)}
        named["shift"] = state.coefficients[self.linear.places["shift"].start]
        if len(self.problem.log_width):
            named["log_width"] = np.log(np.diff(state.cutpoints[1:-1]))
        return named

    def variables(self, state: State) -> Variables:
        """Return every declared variable."""
        named = self.linear.name(state.coefficients.copy(), np.exp(state.scales[TERMS:, 0]))
        effects = state.effect, -state.clarity, state.consistency, state.stretch
        own = zip(_OWN, effects, strict=True)
        named |= {name: x.copy() for name, x in own if name in self.spec.own.places}
        return named | self.summary(state)


def precondition(problem: Problem, state: State) -> State:
    """Invert the coefficients' present precision, with each large term aggregated into blocks.

    It only guides the solver, so changing it at any time leaves the target distribution as it is.
    """
    size = len(problem.mean)
    shape = len(state.effect), size
    blocks = _indicators(problem.coarse[:, None], problem.coarse.max() + 1)
    items = problem.item[:, None]
    shared, single = (
        _indicators(x.columns.T, size, x.values.T) @ blocks
        for x in (problem.shared, problem.single)
    )
    design = shared[problem.kind] + single
    rater_columns = _indicators(problem.rater_columns.T, size, problem.signs) @ blocks
    weighted = sparse.diags_array(state.weight) @ rater_columns
    totals = np.bincount(problem.item, state.weight)
    sums = _indicators(items, shape[0]).T @ weighted
    effect_variance, diagonal = conditional_variances(problem, state)

    def product(left: Any, weights: Floats, right: Any) -> Floats:
        return (left.T @ sparse.diags_array(weights) @ right).toarray()

    cross = product(design, 1 - effect_variance * totals, sums)
    precision = product(design, totals * (1 - effect_variance * totals), design) + cross + cross.T
    precision += (rater_columns.T @ weighted).toarray() - product(sums, effect_variance, sums)
    precision += np.diag(np.bincount(problem.coarse, state.precision))
    units = np.sqrt(np.bincount(problem.coarse, diagonal))
    return state._replace(inverse=np.linalg.inv(precision / np.outer(units, units)))


def _indicators(columns: Ints, width: int, signs: Floats | float = 1.0) -> sparse.csr_array:
    """Return a matrix with the ``signs`` in each row's ``columns``."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    values = np.broadcast_to(signs, columns.shape).ravel()
    return sparse.csr_array((values, columns.ravel(), starts), (len(columns), width))


def _designs(terms: Terms, features: StudyFeatures) -> tuple[Ints, PaddedMatrix, PaddedMatrix]:
    """Split the items' design, so that what many items share is computed once for each kind."""
    items, rng = features.rated, np.random.default_rng(0)
    design = terms.matrix(features, items)
    shared, key = np.zeros(len(terms.mean)), np.zeros(len(items))
    for term in sorted(terms, key=len):
        at = terms.places[term.name]
        finer = key + design[:, at] @ rng.random(len(term))  # equal only where the rows are
        if len(np.unique(finer)) <= len(items) / 2:
            key, shared[at] = finer, 1
    _, first, kind = np.unique(key, return_index=True, return_inverse=True)
    parts = design[first] @ sparse.diags_array(shared), design @ sparse.diags_array(1 - shared)
    return kind, _by_entry(parts[0]), _by_entry(parts[1])


def _by_entry(matrix: sparse.csr_array) -> PaddedMatrix:
    matrix.eliminate_zeros()
    sizes = np.diff(matrix.indptr)
    filled = np.arange(sizes.max()) < sizes[:, None]
    columns, values = np.zeros(filled.shape, np.uint32), np.zeros(filled.shape)
    columns[filled], values[filled] = matrix.indices, matrix.data
    return PaddedMatrix(np.ascontiguousarray(columns.T), np.ascontiguousarray(values.T))


def _blocks(spec: ReferenceSpec, terms: Terms, features: StudyFeatures) -> tuple[Ints, Ints]:
    """Return each coefficient's row in the dense part of the preconditioner, and its connected set.

    The smallest terms' coefficients get a row each. A larger term gets one for each group, with
    whose effect it is confounded, or just one. Where its levels enter only as differences,
    the mean of each set of levels that are ever compared rests on the prior alone.
    """
    coarse, linked = np.zeros((2, len(terms.mean)), np.uint32)
    room, used = _DENSE + int(np.sqrt(len(features.place))), 0
    named = {term.name: term for term in terms}
    group = named.get("group_effect")
    groups = entries(group, features, features.rated)[0] if group else np.empty((0, 0))
    for term in sorted(terms, key=len):
        at, rows = terms.places[term.name], np.arange(len(term))
        if used + len(term) > room:
            rows = np.zeros_like(rows)
            if isinstance(term, LevelEffects):
                of_labels = term.name in spec.raters.places
                where = np.arange(len(features.place)) if of_labels else features.rated
                levels, signs = entries(term, features, where)
                if group and len(signs) == groups.shape[1] and 4 * len(group) < room:
                    rows[levels] = groups[features.place] if of_labels else groups
                if signs.sum() == 0:
                    met = sparse.coo_array((np.ones(len(levels)), levels.T), (len(term),) * 2)
                    linked[at] = linked.max() + 1 + connected_components(met, directed=False)[1]
        coarse[at] = used + np.unique(rows, return_inverse=True)[1]
        used = int(coarse[at].max()) + 1
    return coarse, linked
