"""The random gold, as the model of the true grade explains it."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.tallies import draw_categories
from crowdgrade.data.wording import option
from crowdgrade.errors import InputError
from crowdgrade.models.truth.spec import mixture
from crowdgrade.models.truth.terms import Variables
from crowdgrade.results.for_arviz.observations import Observations, labelled
from crowdgrade.storage.layout import Record, plain
from crowdgrade.storage.truth_layout import unpack_gold, unpack_truth

NO_GOLD = (
    "This fit has no model of the true grade that gold has updated, so its labels are all that it "
    f"explains. Leave out observed, or fit again with {option('gold')} that was drawn at random."
)


class GoldGrades(Observations):
    """Each gold item's predictors are from a fit that did not know its grade."""

    def __init__(self, record: Record) -> None:
        if record.truth != "gold":
            raise InputError(NO_GOLD)
        self.spec, self.draws = unpack_truth(record.tree)
        self.design, grades = unpack_gold(record.tree)
        self.observed = xr.DataArray(grades, dims="gold_item", name="gold")
        if (used := record.tree["truth_gold"].to_dataset().indexes.get("used_item")) is not None:
            self.observed.coords["gold_item"] = plain(used)

    def log_likelihood(self, chosen: Ints) -> Iterator[Floats]:
        own = np.arange(len(self.observed)), self.observed.to_numpy()
        return (np.log(x[own].clip(1e-300)) for x in self._probabilities(self.draws, chosen))

    def simulate(self, chosen: Ints, rng: np.random.Generator) -> Iterator[Ints]:
        return (draw_categories(rng, x) for x in self._probabilities(self.draws, chosen))

    def sample_prior(self, n: int, rng: np.random.Generator) -> tuple[xr.Dataset, Iterator[Ints]]:
        draws = self.spec.name(self.spec.draw_prior(n, rng))
        grades = (draw_categories(rng, x) for x in self._probabilities(draws, np.arange(n)))
        return labelled(draws, self.spec.terms), grades

    def _probabilities(self, draws: Variables, chosen: Ints) -> Iterator[Floats]:
        coefficients, trust = self.spec.terms.gather(draws), draws["trust"]
        return (mixture(self.design, coefficients[[s]], trust[[s]])[0] for s in chosen)
