"""The result of ranking systems: its tables, and what to judge next."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crowdgrade.conclusions import Finding, call_differences
from crowdgrade.data.arrays import Ints
from crowdgrade.data.level import Level
from crowdgrade.errors import InputError
from crowdgrade.pseudo.em import EMResult
from crowdgrade.pseudo.estimate import Estimate
from crowdgrade.pseudo.intervals import (
    N_RESAMPLES,
    ScoreDraws,
    draw_scores,
    resample_topics,
    summarise_pairs,
    summarise_systems,
)
from crowdgrade.pseudo.measures import Judgments
from crowdgrade.pseudo.outlook import forecast
from crowdgrade.pseudo.qrels import Qrels
from crowdgrade.pseudo.runs import Runs, position_in_topic
from crowdgrade.pseudo.selection import choose_candidates
from crowdgrade.pseudo.settings import check_whole
from crowdgrade.pseudo.trust import Assessment, assess_sources

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """What :func:`rank_systems` returns. Each table is computed when it is first used.

    Attributes
    ----------
    topic_scores : DataFrame
        The measure for each system (rows) on each topic (columns).
    measure : str
    em : EMResult
        The EM's weights, losses, history and rates, with systems in the order of ``weights``.
    notes : tuple of str
        Everything that was warned about.

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
    >>> pseudo.rank_systems(runs, qrels[::4])
    <Ranking: 3 systems by AP over 5 topics; ... candidates judged>
    """

    topic_scores: pd.DataFrame
    measure: str
    em: EMResult
    notes: tuple[str, ...]
    _estimate: Estimate
    _scored: Judgments
    _method: str
    _random_seed: int | None

    @cached_property
    def systems(self) -> pd.DataFrame:
        """One row a system, best first.

        Returns
        -------
        DataFrame
            ``score``, ``rank``, their 90% intervals, and the EM's ``weight``. The intervals cover
            the choice of topics and, under the default method, the unjudged documents. With no
            judgments of any kind, the scores have none.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4])
        >>> ranking.systems["rank"].tolist()
        [1, 2, 3]
        """
        table = summarise_systems(self._draws, self._runs.systems)
        if self._estimate.by_consensus:
            table[["score_lower", "score_upper"]] = np.nan
        return table.assign(weight=self.weights).sort_values("rank", kind="stable")

    @cached_property
    def differences(self) -> pd.DataFrame:
        """One row for each pair of systems, with the higher ranked first.

        Returns
        -------
        DataFrame
            ``system``, ``other``, their ``difference`` in score, its 90% interval (``lower``,
            ``upper``), and ``p_better``, the probability that ``system`` is the better one. Then
            whether the difference is ``clear`` and, if it is not, the ``reason``.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4])
        >>> ranking.differences.columns.tolist()
        ['system', 'other', 'difference', 'lower', 'upper', 'p_better', 'clear', 'reason']
        """
        table, judged = summarise_pairs(self._draws, self._runs.systems), self._qrels.judged
        if self._estimate.by_consensus:  # whose intervals miss up to half of the differences
            table[["lower", "upper"]] = np.nan
        objections = {
            "no_human_ratings": not judged.any(),
            "overconfident_model": self._method == "em" and not judged.all(),
        }
        errors = [Finding(code, "error", "") for code, holds in objections.items() if holds]
        return call_differences(table, Level(), N_RESAMPLES, errors)

    @property
    def trust(self) -> pd.DataFrame:
        """One row for each source of noisy qrels.

        Returns
        -------
        DataFrame
            Its ``labels``, how many people ``checked``, the estimated share that are on the right
            side of relevance (``agreement``), and its ``weight``: the change in log odds from its
            lowest label to its highest, given the other evidence. Both have 90% intervals.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4], noisy_qrels={"judge": qrels})
        >>> bool(ranking.trust.loc["judge", "agreement"] > 0.9)
        True
        """
        return self._assessment.trust

    @property
    def favour(self) -> pd.DataFrame:
        """One row for each source of noisy qrels and each system whose top ten it labelled.

        Returns
        -------
        DataFrame
            ``source``, ``system``, ``favour`` and its 90% interval (``lower``, ``upper``). It is a
            differential bias: 0.05 means that the source calls 5% more of this system's top ten
            relevant than its usual errors explain, compared with the average system.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4], noisy_qrels={"judge": qrels})
        >>> ranking.favour.shape
        (3, 5)
        """
        return self._assessment.favour

    @property
    def weights(self) -> pd.Series:
        """The EM's weight for each system, steered by any judgments.

        Returns
        -------
        Series
            By system. The weights sum to 1.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4])
        >>> print(round(ranking.weights.sum(), 6))
        1.0
        """
        return pd.Series(self.em.weights, index=self._runs.systems, name="weight")

    @cached_property
    def judgments(self) -> pd.DataFrame:
        """Each document's estimated relevance, highest first within its topic.

        Returns
        -------
        DataFrame
            ``query_id``, ``doc_id``, ``relevance`` from 0 to 1, and whether it was ``judged``.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4])
        >>> bool(ranking.judgments["relevance"].between(0, 1).all())
        True
        """
        unretrieved = self._qrels.unretrieved[["query_id", "doc_id"]]
        table = pd.concat([self._runs.identify(), unretrieved], ignore_index=True)
        table = table.assign(relevance=self._scored.relevance, judged=~np.isnan(self._grade))
        return table.take(self._best_first).reset_index(drop=True)

    @property
    def pseudo_qrels(self) -> pd.DataFrame:
        """Whole-number qrels, for other evaluation tools.

        Judged documents keep their grades. Of a topic's others, as many as are expected to be
        relevant get the lowest relevant grade, likeliest first, and the rest get 0.

        Returns
        -------
        DataFrame
            ``query_id``, ``doc_id`` and ``relevance``.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4])
        >>> sorted(set(ranking.pseudo_qrels["relevance"]))
        [0, 1]
        """
        order = self._best_first
        grade = self._grade[order]
        unjudged = np.isnan(grade)
        topic = self._scored.topic[order][unjudged]
        expected = np.bincount(topic, self._scored.relevance[order][unjudged])
        chosen = position_in_topic(topic) <= expected.round()[topic]
        grade[unjudged] = chosen * self._qrels.relevant_from
        return self.judgments[["query_id", "doc_id"]].assign(relevance=grade.astype(int))

    def suggest(self, per_topic: int = 5, *, random_seed: int | None = None) -> pd.DataFrame:
        """Choose unjudged documents whose relevance is uncertain and matters to the measure.

        Parameters
        ----------
        per_topic : int
            A topic gets fewer only if it has run out of unjudged documents.
        random_seed : int, optional
            By default, the seed given to :func:`rank_systems`.

        Returns
        -------
        DataFrame
            The ``query_id`` and ``doc_id`` of the documents to judge next.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4])
        >>> len(ranking.suggest(per_topic=2))
        10
        """
        if random_seed is None:
            random_seed = self._random_seed
        else:
            check_whole("random_seed", random_seed, 0)
        return self._runs.identify(self._choose(per_topic, random_seed))

    def outlook(self, per_topic: int = 5) -> pd.Series:
        """Say how settled the ranking is, and what another round is likely to change.

        Parameters
        ----------
        per_topic : int
            The size of the next round, as in :meth:`suggest`.

        Returns
        -------
        Series
            ``expected_tau``: Kendall's τ to expect with the ranking that judging every document
            would give. ``called``: the share of the differences that are clear.
            ``called_if_all_judged``: the share that would be with every document judged.
            ``next_swapped``: the share of pairs that the next round is likely to reorder.
            ``next_moved``: the places that it is likely to move the average system.

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> outlook = pseudo.rank_systems(runs, qrels).outlook()  # nothing is left to judge
        >>> outlook[["expected_tau", "next_swapped"]].tolist()
        [1.0, 0.0]
        """
        if self._method != "auto":
            raise InputError(
                f"The method {self._method!r} does not model unjudged documents, so it has no "
                "outlook. Rank with method='auto'."
            )
        asked, clear = self._choose(per_topic, self._random_seed), self.differences["clear"]
        return forecast(self._estimate, self._draws, clear.to_numpy(), asked, self._rng(1))

    def plot(self, top: int = 40) -> "Figure":
        """Plot the best systems' scores with their intervals.

        Parameters
        ----------
        top : int
            How many systems to show.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
        >>> ranking = pseudo.rank_systems(runs, qrels[::4])
        >>> ranking.plot().savefig("ranking.png")
        """
        from crowdgrade.pseudo.plots import plot_systems

        check_whole("top", top, 1)
        counts = int(self._qrels.judged.sum()), len(self._estimate.evidence.sources)
        return plot_systems(self.systems, self.measure, *counts, self._method == "auto", top)

    def _choose(self, per_topic: int, random_seed: int | None) -> Ints:
        check_whole("per_topic", per_topic, 1)
        variance, rng = self._estimate.added_variance, np.random.default_rng(random_seed)
        return choose_candidates(self._runs, variance, self._qrels.judged, per_topic, rng)

    def _rng(self, stream: int) -> np.random.Generator:
        """Draws that are independent of the suggestions, and of each other."""
        return np.random.default_rng(self._random_seed).spawn(stream + 1)[stream]

    @cached_property
    def _draws(self) -> ScoreDraws:
        if self._method == "auto" and not self._qrels.judged.all():
            return draw_scores(self._estimate, self._rng(0))
        rng = np.random.default_rng(self._random_seed)
        return resample_topics(self.topic_scores.to_numpy(), rng)

    @cached_property
    def _assessment(self) -> Assessment:
        return assess_sources(self._estimate, self._rng(2))

    @property
    def _runs(self) -> Runs:
        return self._estimate.runs

    @property
    def _qrels(self) -> Qrels:
        return self._estimate.qrels

    @property
    def _grade(self) -> np.ndarray:
        return np.concatenate([self._qrels.grade, self._qrels.unretrieved_grade])

    @cached_property
    def _best_first(self) -> np.ndarray:
        return np.lexsort((-self._scored.relevance, self._scored.topic))

    def __repr__(self) -> str:
        n_systems, n_topics = self.topic_scores.shape
        return (
            f"<Ranking: {n_systems:,} systems by {self.measure} over {n_topics:,} topics; "
            f"{self._qrels.judged.sum():,} of {self._runs.n_candidates:,} candidates judged>"
        )
