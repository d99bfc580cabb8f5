"""Other ways to aggregate ratings, as functions of arrays."""
