"""The pictures of a fit. Each is a matplotlib figure that pyplot knows nothing about."""
