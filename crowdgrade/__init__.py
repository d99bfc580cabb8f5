"""True grades with honest uncertainty from many noisy ordinal ratings.

The names in ``__all__`` are the public interface. Each is imported on first use, so that the
command line and :mod:`crowdgrade.pseudo` never wait for PyMC.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crowdgrade import datasets, pseudo
    from crowdgrade.data.ratings import Ratings
    from crowdgrade.data.reading import read_ratings
    from crowdgrade.data.simulation import simulate
    from crowdgrade.errors import InputError
    from crowdgrade.estimator import CrowdGrade
    from crowdgrade.inference.steps import gibbs_steps
    from crowdgrade.results.comparison import Comparison, compare
    from crowdgrade.results.diagnosis import Diagnosis
    from crowdgrade.results.fit import Fit, load
    from crowdgrade.results.fitting import build_model, fit

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "CrowdGrade",
    "Diagnosis",
    "Fit",
    "InputError",
    "Ratings",
    "build_model",
    "compare",
    "datasets",
    "fit",
    "gibbs_steps",
    "load",
    "pseudo",
    "read_ratings",
    "simulate",
]

_SUBMODULES = ("datasets", "pseudo")
_HOMES = {
    "Comparison": "results.comparison",
    "CrowdGrade": "estimator",
    "Diagnosis": "results.diagnosis",
    "Fit": "results.fit",
    "InputError": "errors",
    "Ratings": "data.ratings",
    "build_model": "results.fitting",
    "compare": "results.comparison",
    "fit": "results.fitting",
    "gibbs_steps": "inference.steps",
    "load": "results.fit",
    "read_ratings": "data.reading",
    "simulate": "data.simulation",
}

# PyMC 5 imports ArviZ 0.23, which announces its next version. We already use that interface.
warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
