"""Rank retrieval systems with no relevance judgments, with very few, or with noisy ones.

The names in ``__all__`` are the public interface. None of them imports PyMC or Numba.
"""

from crowdgrade.pseudo.api import rank_systems
from crowdgrade.pseudo.correlation import kendall_tau, tau_ap
from crowdgrade.pseudo.em import EMResult, run_em
from crowdgrade.pseudo.ranking import Ranking
from crowdgrade.pseudo.runs import read_runs
from crowdgrade.pseudo.simulation import simulate_runs

__all__ = [
    "EMResult",
    "Ranking",
    "kendall_tau",
    "rank_systems",
    "read_runs",
    "run_em",
    "simulate_runs",
    "tau_ap",
]
