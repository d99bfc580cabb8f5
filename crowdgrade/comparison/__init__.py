"""Several models on the same ratings, side by side."""

from crowdgrade.comparison.comparing import compare
from crowdgrade.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
