"""TRANSITIONAL: delete once results/tables.py no longer imports it."""

NOTE = "Refit."
