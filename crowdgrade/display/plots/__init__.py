"""The pictures of a fit. Each is a matplotlib figure that pyplot knows nothing about."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from matplotlib.figure import Figure

from crowdgrade.display.plots.boundaries import plot_boundaries
from crowdgrade.display.plots.canvas import house_style
from crowdgrade.display.plots.confusion import plot_confusion
from crowdgrade.display.plots.convergence import plot_convergence
from crowdgrade.display.plots.items import plot_items
from crowdgrade.display.plots.reliability import plot_reliability
from crowdgrade.display.plots.workers import plot_workers
from crowdgrade.errors import InputError
from crowdgrade.results.fit import Fit

PLOTS: dict[str, Callable[..., Figure]] = {
    "items": plot_items,
    "workers": plot_workers,
    "confusion": plot_confusion,
    "boundaries": plot_boundaries,
    "reliability": plot_reliability,
    "convergence": plot_convergence,
}


def plot_fit(fit: Fit, kind: str, **options: Any) -> Figure:
    """Draw one of ``PLOTS``, whose keyword arguments are its options."""
    if not isinstance(kind, str) or kind not in PLOTS:
        raise InputError(f"The plot must be one of {', '.join(PLOTS)}, not {kind!r}.")
    _, *allowed = signature(PLOTS[kind]).parameters
    if unknown := [name for name in options if name not in allowed]:
        takes = f"only {', '.join(allowed)}" if allowed else "none"
        raise InputError(f"The {kind} plot has no option {unknown[0]!r}. It takes {takes}.")
    with house_style():
        return PLOTS[kind](fit, **options)
