"""Ratings, scales, gold labels, readers and the simulator. Nothing here imports PyMC."""
