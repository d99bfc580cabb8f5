"""The model of pairwise comparisons: the model of reference raters, on pairs of systems."""
