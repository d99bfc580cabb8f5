"""The crowd model: its priors, boundary variants and PyMC declaration."""
