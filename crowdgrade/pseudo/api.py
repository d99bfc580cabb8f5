"""Ranking systems with no judgments, with a few, and with noisy ones."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from crowdgrade.data.wording import option, some
from crowdgrade.errors import InputError
from crowdgrade.pseudo.em import run_em
from crowdgrade.pseudo.estimate import Estimate
from crowdgrade.pseudo.measures import Measure, complete_judgments, score_topics
from crowdgrade.pseudo.noisy_qrels import read_sources
from crowdgrade.pseudo.qrels import Qrels, read_qrels
from crowdgrade.pseudo.ranking import Ranking
from crowdgrade.pseudo.relevance import discounted_consensus, predictors_from_runs
from crowdgrade.pseudo.runs import Runs, read_runs
from crowdgrade.pseudo.settings import check_choice, check_whole
from crowdgrade.pseudo.sources import weigh_sources
from crowdgrade.pseudo.transforms import TRANSFORMS, score_matrix

METHODS = ("auto", "em", "judged")
CONSENSUS_WARNING = (
    "With no judgments, the scores measure consensus: how far each system agrees with the "
    "others. They can underrate an original system. Judge a few documents from 'suggest'."
)
UNCHECKED_WARNING = (
    "With no human judgments, the noisy qrels are unchecked: their accuracy is assumed, and "
    "any bias towards some systems stays in the scores. Judge a few documents from 'suggest'."
)


def rank_systems(
    runs: Any,
    qrels: Any = None,
    *,
    noisy_qrels: Any = None,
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
        ``{topic: {document: grade}}`` or ir_measures' tuples. A grade of -1 means unjudged.
    noisy_qrels : path, DataFrame, mapping or list, optional
        Labels from models or a crowd: predictors, whose weights ``qrels`` calibrate. A source is
        anything that ``qrels`` takes, or a crowd fit's ``items`` or ``items.csv``. Give one, a
        folder with a file for each, a list, or ``{name: source}``. Labels may be on any scale.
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
        For the intervals and for :meth:`Ranking.suggest`. Scores do not depend on it.

    Returns
    -------
    Ranking

    Warns
    -----
    UserWarning
        Once for each of :attr:`Ranking.notes`.

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> runs, qrels = pseudo.simulate_runs(3, 5, depth=10)
    >>> ranking = pseudo.rank_systems(runs, qrels[::4], measure="nDCG@10")
    >>> ranking.topic_scores.shape
    (3, 5)
    """
    parsed = Measure.parse(measure)
    check_choice("method", method, METHODS)
    check_choice("transform", transform, TRANSFORMS)
    check_whole("relevant_from", relevant_from, 1)
    if random_seed is not None:
        check_whole("random_seed", random_seed, 0)
    runs = read_runs(runs)
    notes = list(runs.notes)
    qrels = read_qrels(qrels, runs, relevant_from, notes)
    sources = read_sources(noisy_qrels, runs, qrels, notes)
    if sources and method != "auto":
        raise InputError(
            f"The method {method!r} cannot weigh noisy qrels. Use {option('method', 'auto')}, or "
            "give them as qrels to take them for the truth."
        )

    scores = score_matrix(runs, transform)
    em = run_em(scores, np.where(qrels.judged, qrels.relevant, np.nan))
    known = predictors_from_runs(runs, scores, discounted_consensus(scores, em))
    estimate = Estimate(runs, qrels, parsed, weigh_sources(known, sources, notes))
    if method == "auto":
        scored = estimate.judgments
    elif method == "em":
        scored = complete_judgments(runs, qrels, em.judgments / (em.judgments.max() or 1))
    else:
        scored = complete_judgments(runs, qrels, np.zeros(runs.n_candidates))
    values = estimate.topic_scores if method == "auto" else score_topics(runs, scored, parsed)
    table = pd.DataFrame(values, runs.systems, runs.topics)

    if method == "judged":
        table = _keep_judged_topics(table, runs, qrels, notes)
    else:
        notes += em.notes
        if not qrels.judged.any():
            notes.append(UNCHECKED_WARNING if sources else CONSENSUS_WARNING)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Ranking(table, str(parsed), em, tuple(notes), estimate, scored, method, random_seed)


def _keep_judged_topics(
    table: pd.DataFrame, runs: Runs, qrels: Qrels, notes: list[str]
) -> pd.DataFrame:
    judged = np.union1d(runs.candidate_topic[qrels.judged], qrels.unretrieved_topic)
    if not len(judged):
        raise InputError("The method 'judged' needs judgments. Give qrels, or use 'auto'.")
    if len(others := runs.topics.delete(judged)):
        notes.append(f"Topics with no judgments were left out: {some(others)}.")
    return table.iloc[:, judged]
