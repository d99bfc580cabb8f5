"""The pictures that a fit has, as images to embed."""

import base64
import io

from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.layout_engine import ConstrainedLayoutEngine

from crowdgrade.display.picture import any_script
from crowdgrade.display.plots import PLOTS, plot_fit
from crowdgrade.display.plots.boundaries import has_boundaries
from crowdgrade.display.plots.canvas import house_style
from crowdgrade.display.plots.reliability import has_held_out
from crowdgrade.results.fit import Fit

_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


def draw_pictures(fit: Fit) -> dict[str, str]:
    """Return a data URL for each kind of picture."""
    possible = {
        "boundaries": has_boundaries(fit),
        "reliability": has_held_out(fit),
        "convergence": "monitor" in fit.idata,
    }
    return {kind: _data_url(fit, kind) for kind in PLOTS if possible.get(kind, True)}


def _data_url(fit: Fit, kind: str) -> str:
    image = io.BytesIO()
    with house_style(), any_script():
        figure = plot_fit(fit, kind)
        # savefig would draw everything twice to find the layout.
        canvas = FigureCanvasSVG(figure)
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine("none")
        canvas.print_svg(image, metadata=_NO_METADATA)
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
