"""From labels that have been read to what a model is given: one scale, criteria and metadata."""
