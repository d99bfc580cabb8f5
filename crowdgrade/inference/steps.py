"""PyMC step methods over the model's conditionals."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors

from crowdgrade.data.wording import quote
from crowdgrade.errors import InputError
from crowdgrade.inference.conditionals import Conditionals, Update
from crowdgrade.models.crowd.extension import added_terms, origin_of, replaced
from crowdgrade.models.crowd.spec import Point


class GibbsStep(BlockedStep):
    """Assign some of a model's variables to a function that redraws them.

    The step's only state is its generator, so a seed gives the same draws whether the chains run
    in sequence, forked or spawned.
    """

    name = "gibbs"
    _state_class = StepMethodState

    def __init__(
        self, vars: Sequence[Any], draw: Update, *, model: pm.Model, blocked: bool = True
    ) -> None:
        self.vars = [model.rvs_to_values[variable] for variable in vars]
        self.draw = draw
        self.data = {
            name: model[name]
            for name in origin_of(model).spec.concentrations()
            if isinstance(model.named_vars.get(name), SharedVariable)
        }
        self.rng = np.random.default_rng()  # pm.sample replaces it with each chain's own

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        data = {name: shared.get_value(borrow=True) for name, shared in self.data.items()}
        # The union keeps the order of the keys, which PyMC's traces rely on.
        new = point | self.draw(self.rng, point | data)
        return new, [self.stats(point, new)]

    def stats(self, old: Point, new: Point) -> dict[str, Any]:
        return {}


class GradeStep(GibbsStep):
    """The true grades and, unless they have a step of their own, the boundaries."""

    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"regraded": (np.float64, [])}

    def stats(self, old: Point, new: Point) -> dict[str, Any]:
        changed = old["true_grade"] != new["true_grade"]
        return {"regraded": np.count_nonzero(changed) / len(changed)}


class DirichletStep(GibbsStep):
    """A conjugate block: the confusion matrices, the item difficulties or the prevalence."""


class RecordedStep(DirichletStep):
    """A block that the sweep integrates out and only the recorder reads, so warm-up skips it."""

    tune = False

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        return (point, [{}]) if self.tune else super().step(point)


class BoundaryStep(GibbsStep):
    """The boundaries, given the grades."""


def gibbs_steps(
    model: pm.Model | None = None, *, boundaries: str = "sample", sweeps: int = 1
) -> list[BlockedStep]:
    """Return the step methods for a model from :func:`crowdgrade.build_model`.

    Pass them, in this order, as ``pm.sample(step=...)``. Call this after adding any variables of
    your own, which fall to PyMC's samplers. Those may depend on the crowd model: each draw of a
    block that they use is then a proposal, accepted row by row under their density. Boundaries
    that they use fall to PyMC as well.

    If you have replaced a prior with ``pm.do``, the steps draw what is left of the crowd model,
    given your variables. They refuse a change that they would sample wrongly.

    Parameters
    ----------
    model : pymc.Model, optional
        By default, the model of the enclosing ``with`` block.
    boundaries : {"sample", "optimize"}
        Draw the boundaries, or set them to their conditional mean as the paper does.
    sweeps : int
        Passes over the grades and boundaries for each draw, if the grades, the confusion matrices
        and the prevalence are neither used by your variables nor replaced.

    Returns
    -------
    list of PyMC step methods

    Examples
    --------
    >>> import crowdgrade as cg
    >>> model = cg.build_model(cg.simulate(60, 8, scale=4).ratings)
    >>> [type(step).__name__ for step in cg.gibbs_steps(model)]
    ['GradeStep', 'DirichletStep', 'DirichletStep']
    """
    model = pm.modelcontext(model)
    spec, changed = origin_of(model).spec, replaced(model)
    if sweeps < 1:
        raise InputError(f"sweeps must be at least 1, not {sweeps}.")
    blocks = Conditionals(spec, boundaries)
    dirichlets: dict[str, Update] = {"confusion": blocks.draw_confusion}
    if spec.shared_prevalence:
        dirichlets["prevalence"] = blocks.draw_prevalence
    else:
        dirichlets["item_difficulty"] = blocks.draw_difficulty
    whole = set(dirichlets).isdisjoint(changed)
    dirichlets = {name: draw for name, draw in dirichlets.items() if name not in changed}
    for name in dirichlets:
        if model.rvs_to_transforms[model[name]] is not None:
            raise InputError(f"The Gibbs steps draw {name} on the simplex. Remove its transform.")

    grade, weights = model["true_grade"], [model[f.variable] for f in spec.free_factors]
    (used, added_logp), replacements = _added_density(model), _replacements(model, changed)

    def adapted(name: str, draw: Update) -> Update:
        draw = partial(_given, replacements, draw) if changed else draw
        return partial(_accept_by_row, name, draw, added_logp) if name in used else draw

    steps = [DirichletStep([model[n]], adapted(n, d), model=model) for n, d in dirichlets.items()]
    if whole and not used:  # the Dirichlets can be integrated out
        sweep = adapted("true_grade", partial(blocks.sweep, sweeps=sweeps))
        return [GradeStep([grade, *weights], sweep, model=model), *steps]
    if weights and used.isdisjoint(variable.name for variable in weights):
        steps.append(BoundaryStep(weights, blocks.draw_boundaries, model=model))
    elif weights and pytensor.config.floatX != "float64":
        raise InputError(
            "Your variables use the boundaries, which PyMC can then sample only in double "
            "precision. Set pytensor.config.floatX = 'float64' before you build the model."
        )
    return [*steps, GradeStep([grade], adapted("true_grade", blocks.draw_true_grade), model=model)]


def fitting_steps(model: pm.Model, blocks: Conditionals, sweeps: int) -> list[BlockedStep]:
    """Return the steps of a fit, which reads no ω and so leaves it integrated out."""
    swept = [model["true_grade"], *(model[f.variable] for f in blocks.spec.free_factors)]
    steps = [RecordedStep([model["confusion"]], blocks.draw_confusion, model=model)]
    if blocks.spec.shared_prevalence:
        steps.append(RecordedStep([model["prevalence"]], blocks.draw_prevalence, model=model))
    else:
        swept.append(model["item_difficulty"])
    return [GradeStep(swept, partial(blocks.sweep, sweeps=sweeps), model=model), *steps]


def _added_density(model: pm.Model) -> tuple[set[str], Any]:
    """Return the crowd model's variables that added terms depend on, and those terms' density."""
    if not (terms := added_terms(model)):
        return set(), None
    logp = model.logp(terms)
    used = {value.name for value in _inputs(model, [logp])} & origin_of(model).roles.keys()
    return used, _compiled(model, {"logp": logp}) if used else None


def _replacements(model: pm.Model, names: list[str]) -> Any:
    """Return the function of a point that gives the replaced variables their values."""
    if not names:
        return None
    graphs = model.replace_rvs_by_values([model[name] for name in names])
    values = _compiled(model, dict(zip(names, graphs, strict=True)))
    lengths = {dim: len(labels or ()) for dim, labels in model.coords.items()}
    for name, value in values(model.initial_point(0)).items():
        dims = model.named_vars_to_dims[name]
        if value.shape != (shape := tuple(lengths[dim] for dim in dims)):
            raise InputError(
                f"What replaces {quote(name)} must have the shape {shape}, by {', '.join(dims)}, "
                f"and not {value.shape}."
            )
    return values


def _inputs(model: pm.Model, graphs: list[Any]) -> list[Any]:
    reached = set(ancestors(graphs))
    return [value for value in model.value_vars if value in reached]


def _compiled(model: pm.Model, graphs: dict[str, Any]) -> Callable[[Point], Point]:
    inputs = _inputs(model, [*graphs.values()])
    function = model.compile_fn([*graphs.values()], inputs=inputs)
    return partial(_call, function, [value.name for value in inputs], [*graphs])


def _call(function: Any, inputs: list[str], outputs: list[str], point: Point) -> Point:
    return dict(zip(outputs, function({name: point[name] for name in inputs}), strict=True))


def _given(
    values: Callable[[Point], Point], draw: Update, rng: np.random.Generator, point: Point
) -> Point:
    return draw(rng, point | values(point))


def _accept_by_row(
    name: str, draw: Update, added: Callable[[Point], Point], rng: np.random.Generator, point: Point
) -> Point:
    """Use a conditional whose rows are independent as a Metropolis–Hastings proposal.

    The crowd model's own density cancels with the proposal, which leaves that of the added terms.
    """
    proposal, value = draw(rng, point)[name], point[name].copy()
    trial = point | {name: value}
    width = 1 if name == "true_grade" else value.shape[-1]
    rows, proposed = value.reshape(-1, width), proposal.reshape(-1, width)
    current = float(added(trial)["logp"])
    for row in np.flatnonzero((rows != proposed).any(axis=1)):
        previous, rows[row] = rows[row].copy(), proposed[row]
        candidate = float(added(trial)["logp"])
        if candidate >= current - rng.standard_exponential():
            current = candidate
        else:
            rows[row] = previous
    return {name: value}
