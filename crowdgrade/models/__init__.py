"""What is believed: priors, boundary variants and their PyMC declaration."""
