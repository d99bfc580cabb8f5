"""What a Bayesian fit's tree says of the crowd model, in every format."""

from abc import abstractmethod
from typing import Any

import xarray as xr

from crowdgrade.data.arrays import Floats, Ints
from crowdgrade.data.ratings import Ratings
from crowdgrade.inference.diagnosis import Diagnosis, diagnose_chains, scalar_traces
from crowdgrade.inference.prediction import mean_votes, posterior_probabilities
from crowdgrade.methods.draws import Draws, from_confusion
from crowdgrade.methods.interface import Method, Outputs
from crowdgrade.storage import layout
from crowdgrade.storage.layout import Record


class CrowdReader(Method):
    """The part of a ``Method`` that needs only the crowd model's chains."""

    @abstractmethod
    def crowd_posterior(self, record: Record) -> xr.Dataset: ...

    def crowd_draws(self, record: Record) -> Draws:
        return crowd_draws(self.crowd_posterior(record))

    def crowd_probabilities(self, record: Record, ratings: Ratings, known: Ints) -> Floats:
        return posterior_probabilities(*self._parameters(record), ratings, known)

    def count_parameters(self, record: Record) -> int:
        posterior, constants = self._parameters(record)
        draw = posterior.isel(chain=0, draw=0)
        weights = [
            g[n] for g in (draw, constants) for n in ("worker_weight", "vote_weight") if n in g
        ]
        # Along these dimensions the values sum to one or have unit length.
        tied = {"confusion": "answer", "prevalence": "grade", "label_score": "answer"}
        free = [draw[name][{dim: slice(-1)}] for name, dim in tied.items() if name in draw]
        return sum(values.size for values in weights + free)

    def diagnose(self, record: Record) -> Diagnosis:
        chains = record.tree["chains"]["probabilities"].to_numpy()
        ratings = layout.unpack_consensus(record.tree).upright(record.ratings)
        monitor = record.tree["monitor"].to_dataset()
        return diagnose_chains(ratings, monitor, chains, record.settings.get("priors"))

    def outputs(self, record: Record) -> Outputs:
        tree, calibration = record.tree, record.tree["calibration"].to_dataset()
        return Outputs(
            scalar_traces(tree["monitor"].to_dataset()),
            tree["tuning"].to_dataset() if "tuning" in tree else None,
            mean_votes(*self._parameters(record)),
            tree["log_likelihood"].to_dataset()["item_labels"],
            held_out=calibration["held_out"].to_numpy() if "held_out" in calibration else None,
            level=float(calibration["level"]),
        )

    def _parameters(self, record: Record) -> tuple[xr.Dataset, xr.Dataset]:
        return self.crowd_posterior(record), record.tree["constant_data"].to_dataset()


def crowd_draws(posterior: xr.Dataset) -> Draws:
    return from_confusion(*(pooled(posterior[name]) for name in Draws._fields[:3]))


def pooled(draws: xr.DataArray) -> Any:
    """Put chains and draws on one axis."""
    return draws.to_numpy().reshape(-1, *draws.shape[2:])
