"""Which workers deserve a look, and which of them a picture shows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.arrays import Ints
from crowdgrade.data.ids import id_text
from crowdgrade.data.wording import some
from crowdgrade.errors import InputError
from crowdgrade.results.fit import Fit

_FEWEST_LABELS = 10


def notable_bias(n_grades: int) -> float:
    """Return the bias worth a mention: a tenth of the scale, and at least a quarter of a grade."""
    return max(0.25, (n_grades - 1) / 10)


def concerns(fit: Fit) -> pd.DataFrame:
    """Mark each worker's flags, gravest first.

    A harsh or lenient worker has a notable bias, with an interval that lies beyond half of that.
    """
    table, least = fit.workers, notable_bias(len(fit.ratings.scale))
    in_earnest = ~table["spammer"] & ~table["reversed"] & (table["labels"] >= _FEWEST_LABELS)
    columns = {
        "reversed scale": table["reversed"],
        "spammer": table["spammer"],
        "near-duplicate": table["duplicate_of"].notna(),
        "harsh": in_earnest & (table["bias"] <= -least) & (table["bias_upper"] < -least / 2),
        "lenient": in_earnest & (table["bias"] >= least) & (table["bias_lower"] > least / 2),
    }
    return pd.DataFrame(columns)


def choose_workers(fit: Fit, wanted: Any, room: int, most: int) -> Ints:
    """Return the positions of the ``wanted`` workers, of whom there may be ``most``.

    By default fill the ``room``: up to half with the busiest who have each flag in turn, and the
    rest with the busiest who have none. They come most accurate first.
    """
    if wanted is not None:
        return _find(fit.ratings.workers, wanted, most)
    busiest = np.argsort(-fit.workers["labels"].to_numpy(), kind="stable")
    flags = concerns(fit).to_numpy()[busiest]
    flagged, gravest = flags.any(axis=1), flags.argmax(axis=1)
    turn = flags.cumsum(axis=0)[np.arange(len(flags)), gravest]
    suspects = busiest[flagged][np.lexsort([gravest[flagged], turn[flagged]])]
    queue = [suspects[: room // 2], busiest[~flagged], suspects[room // 2 :]]
    chosen = np.concatenate(queue)[:room]
    return chosen[np.argsort(-fit.workers["accuracy"].to_numpy()[chosen], kind="stable")]


def _find(workers: pd.Index, wanted: Any, most: int) -> Ints:
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    names = list(dict.fromkeys(map(id_text, wanted)))
    if not 1 <= len(names) <= most:
        raise InputError(f"workers must list from 1 to {most} workers, not {len(names):,}.")
    position = {id_text(worker): j for j, worker in enumerate(workers.tolist())}
    if unknown := [name for name in names if name not in position]:
        raise InputError(
            f"The fit has no worker {some(unknown)}. Its workers are {some(workers, 3)}."
        )
    return np.array([position[name] for name in names])
