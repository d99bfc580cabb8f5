"""Reading the labels of an update or a prediction as the fit's own were read."""

from typing import Any

from crowdgrade.data.ratings import Ratings
from crowdgrade.data.study import Study
from crowdgrade.io.reading import read_ratings
from crowdgrade.studies.reference import read_new_study


def read_later_ratings(source: Any, fitted: Ratings, **options: Any) -> Ratings:
    """Read them on the scale of the ``fitted`` ratings."""
    if isinstance(source, Ratings) and not source.scale.equals(fitted.scale):
        source = source.to_frame().astype({"label": object})
    elif not isinstance(source, Ratings) and fitted.bins is not None:
        options.setdefault("bins", fitted.bins)
    if not isinstance(source, Ratings):
        options["scale"] = fitted.scale.tolist()
    return read_ratings(source, **options)


def read_later_study(source: Any, fitted: Study, **options: Any) -> Study:
    """Also convert the judges' scores, and tell them from the reference raters."""
    if isinstance(source, Study):
        return source
    return read_new_study(
        source, fitted.ratings, fitted.is_reference, fitted.conversions, fitted.crossing, **options
    )
