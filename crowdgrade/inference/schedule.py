"""The length of a run of chains, and when the crowd model's chains need a longer one."""

import math
from dataclasses import dataclass, replace

from crowdgrade.inference.diagnosis import Diagnosis, shortfall_of

FULL_DRAWS = 500  # of each chain of the crowd model, if the first round does not suffice
MARGIN = 1.3
_SLOW = 2.0  # a shortfall beyond this makes the first round part of the warm-up


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Each chain makes ``draws`` after ``tune`` of warm-up, with ``sweeps`` passes for each draw.

    Attributes
    ----------
    stored : int
        How many of each chain's draws are stored in full.
    most_draws : int
        How far further rounds may go.
    slow_tune, slow_sweeps : int
        The least warm-up and sweeps for chains that turn out to mix slowly.
    margin : float
        How far a further round aims past the thresholds, which are estimated with noise.
    """

    draws: int
    tune: int = 0
    chains: int = 1
    cores: int = 1
    sweeps: int = 1
    stored: int = 0
    most_draws: int = 0
    slow_tune: int = 0
    slow_sweeps: int = 1
    margin: float = MARGIN

    @property
    def settings(self) -> dict[str, int]:
        """What to record. One draw in about ``thin`` is stored."""
        names = ("draws", "tune", "chains", "cores", "sweeps", "most_draws")
        return {n: getattr(self, n) for n in names} | {"thin": math.ceil(self.draws / self.stored)}


def next_crowd_round(done: Schedule, diagnosis: Diagnosis) -> Schedule | None:
    """Return a schedule that should pass, or None if this one has or none within the limit would.

    Chains that no affordable length would mend still get a full run, so that their diagnosis does
    not rest on a short one.
    """
    if diagnosis.ok:
        return None
    shortfall = shortfall_of(diagnosis.summary)
    needed = shortfall * done.draws
    if shortfall > 1 and needed <= done.most_draws:
        draws = min(10 * math.ceil(done.margin * needed / 10), done.most_draws)
    else:
        draws = FULL_DRAWS
    if shortfall > _SLOW and (done.tune < done.slow_tune or done.sweeps < done.slow_sweeps):
        return replace(done, tune=done.tune + done.draws, draws=FULL_DRAWS, sweeps=done.slow_sweeps)
    return replace(done, draws=draws) if draws > done.draws else None
