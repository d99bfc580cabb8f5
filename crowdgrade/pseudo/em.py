"""The pseudo-judgment EM of Gao, Webber and Oard (ECIR 2014), as power iteration."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from crowdgrade.data.arrays import Bools, Floats, Ints
from crowdgrade.errors import InputError
from crowdgrade.pseudo.runs import MAX_SYSTEMS
from crowdgrade.pseudo.settings import check_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROUNDING = 1e-13  # smaller steps are too noisy to give a rate
_TIE = 1e-9
_DENSE_FROM = 0.03  # share of entries that are not 0
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, repr=False, eq=False)
class EMResult:
    """The limit of the EM, and how it was reached.

    Attributes
    ----------
    weights : ndarray of shape (systems,)
        w, which sums to 1.
    judgments : ndarray of shape (documents,)
        J = Vw (eq. 2), with any human judgments in place.
    losses : ndarray of shape (systems,)
        L, the squared distance from each column of V to J (eq. 4).
    history : ndarray of shape (steps + 1, systems)
        The weights at every step, from the equal start.
    similarity : ndarray of shape (systems, systems)
        M = VᵀV, the cosine between each pair of systems.
    predicted_rate : float
        |λ2|/|λ1|, the factor by which Theorem 1 has the error shrink at each step.
    converged : bool
    notes : tuple of str
        Reasons for caution, such as a tied dominant eigenvalue.

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> em = pseudo.run_em([[3, 2, 0], [2, 3, 1], [0, 1, 3], [0, 0, 2]])
    >>> em.converged
    True
    """

    weights: Floats
    judgments: Floats
    losses: Floats
    history: Floats
    similarity: Floats
    predicted_rate: float
    converged: bool
    notes: tuple[str, ...]

    @property
    def step_sizes(self) -> Floats:
        """The L1 distance that the weights moved at each step.

        Returns
        -------
        ndarray of shape (steps,)

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> em = pseudo.run_em([[3, 2, 0], [2, 3, 1], [0, 1, 3], [0, 0, 2]])
        >>> bool(em.step_sizes[-1] < 1e-12)
        True
        """
        return np.abs(np.diff(self.history, axis=0)).sum(axis=1)

    @property
    def observed_rate(self) -> float:
        """The ratio of the last two step sizes, or 0 if a single step reached the limit.

        Returns
        -------
        float

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> em = pseudo.run_em([[3, 2, 0], [2, 3, 1], [0, 1, 3], [0, 0, 2]])
        >>> abs(em.observed_rate - em.predicted_rate) < 0.01
        True
        """
        sizes = self.step_sizes[self.step_sizes > _ROUNDING]
        if len(sizes) < 2:
            return 0.0 if self.converged else np.nan
        return float(sizes[-1] / sizes[-2])

    def plot(self) -> "Figure":
        """Plot the step sizes beside the predicted geometric decay.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> from crowdgrade import pseudo
        >>> em = pseudo.run_em([[3, 2, 0], [2, 3, 1], [0, 1, 3], [0, 0, 2]])
        >>> em.plot().savefig("convergence.png")
        """
        from crowdgrade.pseudo.plots import plot_convergence

        return plot_convergence(self.step_sizes, self.observed_rate, self.predicted_rate)

    def __repr__(self) -> str:
        return (
            f"<EMResult: {'converged' if self.converged else 'not converged'} after "
            f"{len(self.history) - 1} steps; rate {self.predicted_rate:.3f} predicted, "
            f"{self.observed_rate:.3f} observed>"
        )


def run_em(
    scores: Any, relevant: Any = None, *, tolerance: float = 1e-12, max_steps: int = 1000
) -> EMResult:
    """Weigh systems by their agreement with the pseudo-judgments that they make together.

    With unit columns, the loss update of eq. 4–7 is w ← Mw / ‖Mw‖₁ (eq. 13), which is what runs.

    Parameters
    ----------
    scores : array, DataFrame or sparse matrix of shape (documents, systems)
        V: none negative, and 0 where a system did not retrieve a document. Columns are scaled
        to unit length here. A column of zeros gets weight 0.
    relevant : array of shape (documents,), optional
        Human judgments: 1, 0, or NaN for unjudged. A relevant document gets the J of one that
        every system put first, and the judged documents together count at least as much as
        all the others. The update stays linear, so the theorem still holds.
    tolerance : float
        Stop when the weights move less than this in L1 distance.
    max_steps : int

    Returns
    -------
    EMResult

    Examples
    --------
    >>> from crowdgrade import pseudo
    >>> em = pseudo.run_em([[3, 2, 0], [2, 3, 1], [0, 1, 3], [0, 0, 2]])
    >>> int(em.weights.argmax())  # the system that agrees with both of the others
    1
    """
    check_whole("max_steps", max_steps, 1)
    matrix = _unit_columns(scores)
    truth = _checked_judgments(relevant, matrix.shape[0])
    judged = np.flatnonzero(~np.isnan(truth))
    similarity = _gram(matrix)
    top_score = matrix.max(axis=0).toarray().ravel()
    update = _update_matrix(similarity, matrix, judged, truth[judged], top_score)

    history, converged = _iterate(update, top_score > 0, tolerance, max_steps)
    weights = history[-1]
    judgments = matrix @ weights
    judgments[judged] = truth[judged] * (top_score @ weights)
    losses = similarity.diagonal() - 2 * (matrix.T @ judgments) + judgments @ judgments

    second, first = np.sort(np.abs([0, *np.linalg.eigvals(update)]))[-2:]
    rate = float(second / first) if first else 0.0
    notes = _warnings(int((top_score > 0).sum()), rate, converged, max_steps)
    return EMResult(weights, judgments, losses.clip(0), history, similarity, rate, converged, notes)


def _update_matrix(
    similarity: Floats, matrix: sparse.csr_array, judged: Ints, truth: Floats, top_score: Floats
) -> Floats:
    """The matrix that takes w to VᵀJ once the judged rows of J are replaced and upweighted."""
    rows = matrix[judged]
    if not (judged_mass := rows.sum()):
        return similarity
    upweight = max(1.0, (matrix.sum() - judged_mass) / judged_mass)
    unjudged = similarity - _gram(rows)
    unjudged[unjudged < _ROUNDING] = 0
    return unjudged + upweight * np.outer(rows.T @ truth, top_score)


def _gram(matrix: sparse.csr_array) -> Floats:
    """VᵀV. Where the systems overlap much, dense blocks are several times faster."""
    n_rows, n_systems = matrix.shape
    if matrix.nnz < _DENSE_FROM * n_rows * n_systems:
        return (matrix.T @ matrix).toarray()
    gram = np.zeros((n_systems, n_systems))
    for start in range(0, n_rows, _ROWS_AT_ONCE):
        block = matrix[start : start + _ROWS_AT_ONCE].toarray()
        gram += block.T @ block
    return gram


def _iterate(
    update: Floats, active: Bools, tolerance: float, max_steps: int
) -> tuple[Floats, bool]:
    history = [active / active.sum()]
    for _ in range(max_steps):
        agreement = update @ history[-1]
        if not agreement.any():  # every document is judged, and none is relevant
            return np.array(history), True
        history.append(agreement / agreement.sum())
        if np.abs(history[-1] - history[-2]).sum() <= tolerance:
            return np.array(history), True
    return np.array(history), False


def _warnings(n_systems: int, rate: float, converged: bool, max_steps: int) -> tuple[str, ...]:
    notes = []
    if n_systems == 1:
        notes.append("A single system has results, so it has weight 1 and agrees with itself.")
    if rate > 1 - _TIE:
        notes.append(
            "The dominant eigenvalue is tied: groups of systems share no documents, so the "
            "weights depend on the start. These are the ones reached from equal weights."
        )
    if not converged:
        notes.append(
            f"The weights had not converged after {max_steps:,} steps: the error shrinks by "
            f"only {rate:.6g} a step. Groups of systems may share few documents."
        )
    return tuple(notes)


def _unit_columns(scores: Any) -> sparse.csr_array:
    remedy = "Give a matrix of numbers, with a row for each document and a column for each system."
    try:
        values = scores if sparse.issparse(scores) else np.asarray(scores, dtype=float)
        matrix = sparse.csr_array(values, dtype=float, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores cannot be read. {remedy}") from error
    if matrix.ndim != 2 or matrix.shape[1] > MAX_SYSTEMS:
        raise InputError(f"The scores have shape {matrix.shape}. {remedy} At most {MAX_SYSTEMS:,}.")
    matrix.sum_duplicates()
    if len(wrong := np.flatnonzero(~np.isfinite(matrix.data) | (matrix.data < 0))):
        row, column = (int(axis[wrong[0]]) for axis in matrix.tocoo().coords)
        raise InputError(
            f"The score at [{row}, {column}] is {matrix.data[wrong[0]]:g}. The EM needs finite "
            "scores, none negative, and 0 for not retrieved. Shift them, or use rank_systems."
        )
    matrix.eliminate_zeros()
    if not matrix.nnz:
        raise InputError("Every score is 0. Give at least one system that retrieved a document.")
    matrix.data /= matrix.max(axis=0).toarray().ravel()[matrix.indices]  # squares cannot overflow
    matrix.data /= np.sqrt(np.bincount(matrix.indices, matrix.data**2))[matrix.indices]
    return matrix


def _checked_judgments(relevant: Any, n_documents: int) -> Floats:
    if relevant is None:
        return np.full(n_documents, np.nan)
    message = f"relevant needs {n_documents:,} values, one a row: each 1, 0, or NaN for unjudged."
    try:
        truth = np.asarray(relevant, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if truth.shape != (n_documents,) or not np.isin(truth[~np.isnan(truth)], (0, 1)).all():
        raise InputError(message)
    return truth
