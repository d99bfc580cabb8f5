"""The figure class of every plot."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib.figure import Figure


@contextmanager
def any_script() -> Iterator[None]:
    """Draw without a warning for each character or weight that the installed fonts lack."""

    def keep(record: logging.LogRecord) -> bool:
        return "Failed to find font weight" not in record.getMessage()

    log = logging.getLogger("matplotlib.font_manager")
    log.addFilter(keep)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not sup")
            yield
    finally:
        log.removeFilter(keep)


class Picture(Figure):
    """A figure that a notebook shows without pyplot, and that is quiet about missing glyphs."""

    @any_script()
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)

    @any_script()
    def get_tightbbox(self, *args: Any, **kwargs: Any) -> Any:
        return super().get_tightbbox(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
