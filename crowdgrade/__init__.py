"""True grades with honest uncertainty from many noisy ordinal ratings.

The names in ``__all__`` are the public interface. Each is imported on first use, so that the
command line and :mod:`crowdgrade.pseudo` never wait for PyMC.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crowdgrade import datasets, pseudo
    from crowdgrade.data.ratings import Ratings
    from crowdgrade.data.reading import read_ratings
    from crowdgrade.data.simulation import simulate
    from crowdgrade.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "Ratings", "datasets", "pseudo", "read_ratings", "simulate"]

_SUBMODULES = ("datasets", "pseudo")
_HOMES = {
    "InputError": "errors",
    "Ratings": "data.ratings",
    "read_ratings": "data.reading",
    "simulate": "data.simulation",
}


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
