"""Ranking systems with no judgments, or with a few."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdgrade.data.wording import some
from crowdgrade.errors import InputError
from crowdgrade.pseudo.bootstrap import summarise_topics
from crowdgrade.pseudo.em import EMResult, run_em
from crowdgrade.pseudo.measures import Judgments, Measure, complete_judgments, score_topics
from crowdgrade.pseudo.qrels import Qrels, read_qrels
from crowdgrade.pseudo.relevance import predict_relevance
from crowdgrade.pseudo.runs import Runs, position_in_topic, read_runs
from crowdgrade.pseudo.selection import choose_candidates
from crowdgrade.pseudo.settings import check_choice, check_whole
from crowdgrade.pseudo.transforms import TRANSFORMS, score_matrix

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = ("auto", "em", "judged")
CONSENSUS_WARNING = (
    "With no judgments, the scores measure consensus: how far each system agrees with the "
    "others. They can underrate an original system. Judge a few documents from 'suggest'."
)


@dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """What :func:`rank_systems` returns.

    Attributes
    ----------
    topic_scores : DataFrame
        The measure for each system (rows) on each topic (columns).
    measure : str
    em : EMResult
        The EM's weights, losses, history and rates, with systems in the order of ``weights``.
    notes : tuple of str
        Everything that was warned about.
    """

    topic_scores: pd.DataFrame
    measure: str
    em: EMResult
    notes: tuple[str, ...]
    _runs: Runs
    _qrels: Qrels
    _scored: Judgments
    _method: str
    _transform: str
    _random_seed: int | None

    @cached_property
    def systems(self) -> pd.DataFrame:
        """One row a system, best first: ``score``, ``rank``, their 90% intervals, ``weight``."""
        table = summarise_topics(self.topic_scores, np.random.default_rng(self._random_seed))
        return table.assign(weight=self.weights).sort_values("rank", kind="stable")

    @property
    def weights(self) -> pd.Series:
        """The EM's weight for each system, steered by any judgments."""
        return pd.Series(self.em.weights, index=self._runs.systems, name="weight")

    @cached_property
    def judgments(self) -> pd.DataFrame:
        """``query_id``, ``doc_id``, ``relevance`` from 0 to 1, and whether it was ``judged``."""
        unretrieved = self._qrels.unretrieved[["query_id", "doc_id"]]
        table = pd.concat([self._runs.identify(), unretrieved], ignore_index=True)
        table = table.assign(relevance=self._scored.relevance, judged=~np.isnan(self._grade))
        return table.take(self._best_first).reset_index(drop=True)

    @property
    def pseudo_qrels(self) -> pd.DataFrame:
        """``query_id``, ``doc_id`` and a whole-number ``relevance``, for other evaluation tools.

        Judged documents keep their grades. Of a topic's others, as many as are expected to be
        relevant get the lowest relevant grade, likeliest first, and the rest get 0.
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
        """The ``query_id`` and ``doc_id`` of unjudged documents to judge next.

        Parameters
        ----------
        per_topic : int
            A topic gets fewer only if it has run out of unjudged documents.
        random_seed : int, optional
            By default, the seed given to :func:`rank_systems`.
        """
        check_whole("per_topic", per_topic, 1)
        rng = np.random.default_rng(_checked_seed(random_seed, default=self._random_seed))
        runs, qrels, predicted = self._runs, self._qrels, self._scored
        if self._method != "auto":
            relevance = predict_relevance(runs, score_matrix(runs, self._transform), self.em, qrels)
            predicted = complete_judgments(runs, qrels, relevance)
        return runs.identify(choose_candidates(runs, predicted, qrels.judged, per_topic, rng))

    def plot(self, top: int = 40) -> "Figure":
        """Plot the ``top`` systems' scores with their intervals."""
        from crowdgrade.pseudo.plots import plot_systems

        check_whole("top", top, 1)
        return plot_systems(self.systems, self.measure, int(self._qrels.judged.sum()), top)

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


def rank_systems(
    runs: Any,
    qrels: Any = None,
    *,
    measure: str = "AP",
    method: str = "auto",
    transform: str = "log-rank",
    relevant_from: int = 1,
    random_seed: int | None = 0,
) -> Ranking:
    """Rank retrieval systems from their results, and from whatever judgments there are.

    Parameters
    ----------
    runs
        Anything that :func:`read_runs` takes or returns.
    qrels : path, DataFrame, mapping or list, optional
        Judgments of any of the documents: a TREC qrels file, a CSV file or DataFrame with
        ``query_id``, ``doc_id`` and ``relevance``, or a list of those. Also
        ``{topic: {document: grade}}`` or ir_measures' tuples.
    measure : str
        ``AP``, ``nDCG`` or ``RR``, with an optional cutoff as in ``nDCG@10``, or ``P@k``.
    method : {"auto", "em", "judged"}
        What an unjudged document is worth. ``auto``: the EM's consensus with similar systems
        counted once, corrected by a logistic model of the judgments. ``em``: the paper's
        pseudo-judgment, J / max J. ``judged``: nothing, as in trec_eval.
    transform : {"log-rank", "vote", "borda", "reciprocal-rank", "score"}
        f, which turns a result into an entry of the score matrix.
    relevant_from : int
        The lowest grade that counts as relevant.
    random_seed : int, optional
        For the bootstrap and for :meth:`Ranking.suggest`. Scores do not depend on it.

    Warns
    -----
    UserWarning
        Once for each of :attr:`Ranking.notes`.
    """
    parsed = Measure.parse(measure)
    check_choice("method", method, METHODS)
    check_choice("transform", transform, TRANSFORMS)
    check_whole("relevant_from", relevant_from, 1)
    _checked_seed(random_seed)
    runs = read_runs(runs)
    notes = list(runs.notes)
    qrels = read_qrels(qrels, runs, relevant_from, notes)

    scores = score_matrix(runs, transform)
    em = run_em(scores, np.where(qrels.judged, qrels.relevant, np.nan))
    if method == "auto":
        relevance = predict_relevance(runs, scores, em, qrels)
    elif method == "em":
        relevance = em.judgments / (em.judgments.max() or 1)
    else:
        relevance = np.zeros(runs.n_candidates)
    scored = complete_judgments(runs, qrels, relevance)
    table = pd.DataFrame(score_topics(runs, scored, parsed), runs.systems, runs.topics)

    if method == "judged":
        table = _keep_judged_topics(table, runs, qrels, notes)
    else:
        notes += em.notes if qrels.judged.any() else (*em.notes, CONSENSUS_WARNING)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Ranking(
        table, str(parsed), em, tuple(notes), runs, qrels, scored, method, transform, random_seed
    )


def _keep_judged_topics(
    table: pd.DataFrame, runs: Runs, qrels: Qrels, notes: list[str]
) -> pd.DataFrame:
    judged = np.union1d(runs.candidate_topic[qrels.judged], qrels.unretrieved_topic)
    if not len(judged):
        raise InputError("The method 'judged' needs judgments. Give qrels, or use 'auto'.")
    if len(others := runs.topics.delete(judged)):
        notes.append(f"Topics with no judgments were left out: {some(others)}.")
    return table.iloc[:, judged]


def _checked_seed(random_seed: int | None, default: int | None = None) -> int | None:
    if random_seed is None:
        return default
    check_whole("random_seed", random_seed, 0)
    return random_seed
