"""TRANSITIONAL: delete once nothing imports it."""

from crowdgrade.methods.bayesian import Bayesian as CrowdReader
from crowdgrade.methods.draws import pooled

__all__ = ["CrowdReader", "pooled"]
