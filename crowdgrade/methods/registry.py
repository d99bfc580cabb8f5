"""The names that ``model=`` takes. A model's module is imported only when it is used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from crowdgrade.errors import InputError

if TYPE_CHECKING:
    from crowdgrade.methods.interface import Method

MODELS = {
    "auto": "bayesian:AUTO",
    "rank1": "bayesian:RANK1",
    "full-rank": "bayesian:FULL_RANK",
    "dawid-skene": "bayesian:DAWID_SKENE",
    "majority": "baselines.voting:MAJORITY",
    "median": "baselines.voting:MEDIAN",
    "mean": "baselines.voting:MEAN",
    "ds-em": "baselines.dawid_skene:METHOD",
    "crowdsvm": "baselines.crowdsvm:METHOD",
    "minimax-entropy": "baselines.minimax_entropy:METHOD",
}


def find_method(name: str) -> "Method":
    if not isinstance(name, str) or name not in MODELS:
        raise InputError(f"The model must be one of {', '.join(MODELS)}, not {name!r}.")
    return resolve_name(f"crowdgrade.methods.{MODELS[name]}")
