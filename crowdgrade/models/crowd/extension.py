"""What a user has made of a declared crowd model: the terms added, and the variables replaced."""

from typing import Any, NamedTuple

import pymc as pm
from pytensor.graph.traversal import ancestors

from crowdgrade.data.wording import quote, some
from crowdgrade.errors import InputError
from crowdgrade.models.crowd.spec import CrowdSpec

# Given any of these, the rest of the model keeps its conditional distributions.
REPLACEABLE = (
    *("confusion", "prevalence", "item_difficulty"),
    *("worker_concentration", "item_concentration"),
)
_KINDS = ("free_RVs", "observed_RVs", "potentials", "deterministics", "data_vars")
Role = tuple[str, frozenset[str]]


class Origin(NamedTuple):
    """What a model was declared from, and the role that each of its variables then had."""

    spec: CrowdSpec
    request: Any
    roles: dict[str, Role]


def mark(model: pm.Model, spec: CrowdSpec, request: Any) -> None:
    """Keep the origin where ``pm.do`` and the other transforms carry it into their new model."""
    model["true_grade"].owner.op.origin = Origin(spec, request, _roles(model))


def origin_of(model: pm.Model) -> Origin:
    grade = model.named_vars.get("true_grade")
    if grade is None or grade.owner is None or not hasattr(grade.owner.op, "origin"):
        raise InputError(
            "This model has no Gibbs steps. Start from crowdgrade.build_model, and leave its "
            "true_grade in place."
        )
    return grade.owner.op.origin


def added_terms(model: pm.Model) -> list[Any]:
    """Return the random variables and potentials that a user has added to a declared model."""
    ours = origin_of(model).roles
    return [x for x in (*model.basic_RVs, *model.potentials) if x.name not in ours]


def replaced(model: pm.Model) -> list[str]:
    """Name the variables that a user has replaced. Refuse what the steps would sample wrongly."""
    origin, now = origin_of(model), _roles(model)
    changed = [name for name, role in origin.roles.items() if now.get(name) != role]
    changed = [name for name in changed if name != "grade_share"]  # nothing depends on it
    if wrong := [name for name in changed if name not in REPLACEABLE]:
        can = ", ".join(name for name in REPLACEABLE if name in origin.roles)
        raise InputError(
            f"The Gibbs steps need {some(wrong)} as build_model declared it. You can replace {can}."
        )
    if (model.rvs_to_values[model["rating"]].eval() != origin.spec.ratings.grade_codes).any():
        raise InputError("The Gibbs steps need the labels that build_model was given.")
    changed = [name for name in changed if name in now]  # the rest were pruned, as unused
    ours = {x for x in model.basic_RVs if x.name in origin.roles}
    for name in origin.roles:
        if f"do_{name}" in now or (name in changed and _uses(model, name, ours)):
            raise InputError(
                f"What replaces {quote(name)} depends on the crowd model's own variables, which "
                "the Gibbs steps cannot allow for. Make it of your own variables and data."
            )
    return changed


def _uses(model: pm.Model, name: str, variables: set[Any]) -> bool:
    return model[name] not in model.observed_RVs and not variables.isdisjoint(
        ancestors([model[name]])
    )


def _roles(model: pm.Model) -> dict[str, Role]:
    """Return each variable's kind. A deterministic's replacement may be one too, so add the random
    variables that it is made of."""
    drawn = {variable: variable.name for variable in model.basic_RVs}

    def sources(variable: Any) -> frozenset[str]:
        return frozenset(drawn[x] for x in ancestors([variable], blockers=drawn) if x in drawn)

    return {
        x.name: (kind, sources(x) if kind == "deterministics" else frozenset())
        for kind in _KINDS
        for x in getattr(model, kind)
    }
