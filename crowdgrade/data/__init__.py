"""Ratings and their tallies, as arrays and frames. Nothing here opens a file."""
