"""TRANSITIONAL: delete once nothing imports it."""

from crowdgrade.methods.draws import pooled as pooled
