"""Several models on the same ratings, side by side."""

from crowdgrade.results.comparison.comparing import compare
from crowdgrade.results.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
