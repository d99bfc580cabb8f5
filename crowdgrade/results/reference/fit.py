"""A fit whose truth is what reference raters would say."""

import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.ids import find_ids
from crowdgrade.data.metadata import ItemMetadata
from crowdgrade.data.ratings import keep_labels
from crowdgrade.data.study import Study
from crowdgrade.data.tallies import grade_probabilities
from crowdgrade.data.wording import count, option
from crowdgrade.errors import InputError
from crowdgrade.inference.reference.imputation import new_items
from crowdgrade.io.costs import Costs
from crowdgrade.models.reference.features import StudyFeatures
from crowdgrade.results.distribution_shift import label_gap
from crowdgrade.results.fit import Fit
from crowdgrade.results.planning.forecasts import Plan
from crowdgrade.results.reference import paragraph, planning
from crowdgrade.results.reference.items import scored_items
from crowdgrade.results.reference.parts import ReferenceParts
from crowdgrade.results.reference.presenter import ReferencePresenter
from crowdgrade.results.reference.raters import rater_table
from crowdgrade.results.reference.variance import reliability_table, variance_table
from crowdgrade.results.reference.verdict import whose_labels
from crowdgrade.studies.criteria import stacked_metadata
from crowdgrade.studies.metadata import read_new_metadata


class ReferenceFit(Fit):
    """A :class:`Fit` with ``reference``. An item's true grade is the population's median label."""

    _parts: ReferenceParts
    _parts_class = ReferenceParts
    _presenter_class = ReferencePresenter

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each item's grade, and its score and difficulty with intervals."""
        parts = self._parts
        scores, chances = parts.model.draws["score"], parts.record.probabilities
        return scored_items(parts, self.ratings, parts.items, scores, chances)

    @cached_property
    def workers(self) -> pd.DataFrame:
        """Each rater's figures, with the reference raters' consistency and severity."""
        return self._of_workers(rater_table(self._parts))

    @cached_property
    def variance(self) -> pd.DataFrame:
        """The shares of the labels' variance that are due to the items, the raters and noise."""
        return variance_table(self._parts)

    @cached_property
    def reliability(self) -> pd.DataFrame:
        """The reliability of one label, which is an intraclass correlation, and of the scores."""
        return reliability_table(self._parts, self.variance)

    def predict(
        self, new_ratings: Any, *, groups: Any = None, covariates: Any = None, **options: Any
    ) -> pd.DataFrame:
        """Score new items from their judges' labels, reference labels, or both.

        See :meth:`Fit.predict`. A new rater is a reference rater if all of the fit's are.
        """
        parts = self._parts
        fitted, spec, draws = parts.model
        study = parts.read_new(new_ratings, **options)
        if study.crossing is not None:
            groups, covariates, *_ = stacked_metadata(study, groups, covariates)
        metadata, doubts = read_new_metadata(fitted.metadata, study.ratings, groups, covariates)
        for doubt in doubts + _unlike_labels(parts, study, metadata):
            warnings.warn(doubt, stacklevel=2)
        known = find_ids(self.ratings.workers, study.ratings.workers)
        judge_weights = fitted.judge_weights.for_workers(known, np.flatnonzero(~parts.is_reference))
        features = StudyFeatures(study, judge_weights, metadata, known)
        raters = pd.Index(fitted.raters).get_indexer(known[features.worker])
        items = new_items(spec, features, draws, raters)
        scores = items.expect(parts.population, parts.values)
        chances = grade_probabilities(parts.population.median(items.latent), len(parts.values))
        return scored_items(parts, study.ratings, items, scores, chances)

    def plan(self, more_gold: int | Iterable[int] | None = None, *, costs: Costs = None) -> Plan:
        """Forecast the intervals' widths with ``more_gold`` items rated, and with more raters."""
        if costs is not None:
            raise InputError(
                f"{option('costs')} is for choosing among a panel of raters, which a fit with "
                "reference raters does not do. Leave it out."
            )
        return planning.make_plan(self, more_gold)

    def suggest_gold(self, n: int, random_seed: int | None = 0) -> pd.Index:
        """Pick ``n`` items for reference raters, by lot among those that they have not rated.

        If they have rated all, the lot is among all. See :meth:`Fit.suggest_gold`.
        """
        return planning.pick_items(self, n, random_seed)

    def methods(self) -> str:
        """Describe the model, priors, sampler, diagnostics and versions, with references."""
        return paragraph.methods_paragraph(self._parts)

    def __repr__(self) -> str:
        items = count(len(self.ratings.items), "item")
        return f"Scores of {items} from {whose_labels(self._parts)}\n{self.diagnose()}"


def _unlike_labels(parts: ReferenceParts, new: Study, metadata: ItemMetadata) -> list[str]:
    """Compare the judges' labels with those that they gave the rated items. Else compare all."""
    old, judged = parts.model.features.study, not parts.is_reference.all()
    before, now = (
        keep_labels(x.ratings, x.is_reference[x.ratings.worker_codes] != judged) for x in (old, new)
    )
    if (gap := label_gap(before, parts.record.metadata, parts.checked, now, metadata)) is None:
        return []
    whose = "judges' " if judged else ""
    return [
        f"The {whose}new labels are unlike those of the rated items: {gap}. The scores may be "
        "pulled towards the old items', and their intervals too narrow. Fit again with the new "
        f"items{', and reference labels on some of them' * judged}."
    ]
