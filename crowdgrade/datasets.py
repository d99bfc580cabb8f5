"""Public ratings with gold labels, to try the models on.

The Web data is from Zhou et al. (2012), labelled by crowd workers and experts. The copy used here
is in the repository yuan-li/truth-inference-at-scale. It is not distributed with this package.
"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from crowdgrade.data.ratings import Ratings
from crowdgrade.errors import InputError
from crowdgrade.io.formats.files import as_path
from crowdgrade.io.gold import Gold, read_gold
from crowdgrade.io.reading import read_ratings

__all__ = ["Dataset", "load", "load_web"]

_WEB_URL = (
    "https://raw.githubusercontent.com/yuan-li/truth-inference-at-scale/"
    "621789b2d57324d3559dc973b2613d2296d73f55/data/SpectralMethodsMeetEM/web/"
)
_WEB_FILES = {
    "label.csv": "sha256:90b6e66284288079fab48593c61fb7949f964d007fce077b13d21d0b7ab43211",
    "truth.csv": "sha256:1b215fe642b88107fc07c0f4b9169b70e178f3a65f76926ea1fbeb86fd688c4d",
}
_WEB_CREDIT = "Web data by Zhou et al. (2012), via yuan-li/truth-inference-at-scale."


@dataclass(frozen=True, eq=False)
class Dataset:
    """Ratings, and the true grades of some of their items.

    Attributes
    ----------
    ratings : Ratings
    gold : pandas.Series or None
        Grades indexed by item, for the items that have one. None if the set has no gold.

    Examples
    --------
    >>> import pandas as pd
    >>> import crowdgrade as cg
    >>> ratings = cg.read_ratings(pd.DataFrame({"item": ["a"], "ann": [1], "bob": [2]}))
    >>> cg.datasets.Dataset(ratings, pd.Series({"a": 2})).gold.to_dict()
    {'a': 2}
    """

    ratings: Ratings
    gold: pd.Series | None


def load(folder: str | os.PathLike[str]) -> Dataset:
    """Read ``labels.csv`` and, if it is there, ``gold.csv`` from a folder.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import crowdgrade as cg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "labels.csv").write_text("item ann bob\\na 1 2")
    ...     len(cg.datasets.load(folder).ratings)
    2
    """
    gold = as_path(folder) / "gold.csv"
    return _with_gold(read_ratings(gold.with_name("labels.csv")), gold if gold.exists() else None)


def load_web(folder: str | os.PathLike[str] | None = None) -> Dataset:
    """Return the Web search data: 15,567 relevance grades, 1 to 5, on 2,665 query-URL pairs.

    Parameters
    ----------
    folder : path, optional
        A local copy, holding ``label.csv`` and ``truth.csv`` as published (grades 0 to 4), or
        ``labels.csv`` and ``gold.csv`` (grades 1 to 5). By default the files are downloaded once,
        checked, and kept in the user's cache or in the folder that ``CROWDGRADE_CACHE`` names.

    Returns
    -------
    Dataset

    Examples
    --------
    ``load_web()`` downloads the data. Here a tiny folder stands in for a local copy.

    >>> import pathlib, tempfile
    >>> import crowdgrade as cg
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "label.csv").write_text("item worker label\\na ann 4")
    ...     _ = pathlib.Path(folder, "truth.csv").write_text("item truth\\na 4")
    ...     cg.datasets.load_web(folder).gold.to_dict()
    {'a': 5}
    """
    place = _download_web() if folder is None else as_path(folder)
    if (place / "labels.csv").exists():
        labels, gold, lowest = "labels.csv", "gold.csv", 1
    elif (place / "label.csv").exists():
        labels, gold, lowest = "label.csv", "truth.csv", 0
    else:
        raise InputError(
            f"{place} holds neither labels.csv nor label.csv. Give the folder of the Web data, or "
            "none to download it."
        )
    ratings = read_ratings(place / labels, scale=range(lowest, lowest + 5))
    codes = read_gold(place / gold, ratings)
    scale = pd.Index([1, 2, 3, 4, 5], name=ratings.scale.name)
    return _with_gold(replace(ratings, scale=scale, notes=(*ratings.notes, _WEB_CREDIT)), codes)


def _with_gold(ratings: Ratings, source: Path | Gold | None) -> Dataset:
    if source is None:
        return Dataset(ratings, None)
    gold = read_gold(source, ratings)
    known = gold.codes >= 0
    grades = pd.Series(ratings.scale[gold.codes[known]], ratings.items[known], name="label")
    skipped = (note for note in gold.notes if note.startswith("Skipped"))
    return Dataset(replace(ratings, notes=(*ratings.notes, *skipped)), grades)


def _download_web() -> Path:
    import pooch

    place = as_path(os.environ.get("CROWDGRADE_CACHE") or pooch.os_cache("crowdgrade")) / "web"
    store = pooch.create(place, base_url=_WEB_URL, registry=_WEB_FILES)
    for name in _WEB_FILES:
        try:
            store.fetch(name)
        except (OSError, ValueError) as error:
            fault = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
            raise InputError(
                f"Cannot download {_WEB_URL}{name} into {place} ({fault}). Check the connection "
                f"and CROWDGRADE_CACHE, or put {' and '.join(_WEB_FILES)} in a folder and pass it "
                "to load_web."
            ) from error
    return place
