"""The transient time K_T: the last k at which the MSE exceeds a multiple of its asymptote limit/t."""

from dataclasses import dataclass

import numpy as np

from cdsa_bounds.solver.case import Case
from cdsa_bounds.solver.curves import Curves, log_marks
from cdsa_bounds.solver.exact.moments import Moments
from cdsa_bounds.verification.bands import pointwise_interval
from cdsa_bounds.verification.limit import forgetting_rate, true_limit

FACTOR = 2.0
SETTLED = 0.05  # how close t·MSE must come to its limit before the search for K_T stops
LAST_STEP = 10**18


@dataclass(frozen=True)
class Asymptote:
    """MSE ~ limit/(k + offset)."""

    limit: float
    offset: float
    mixing: float = 0.0  # the steps that the network needs, 1/(1−ρ)
    interval: tuple[float, float] | None = None  # of a limit that is itself fitted
    forgetting: float = 1.0  # the start fades from t·MSE as t^−forgetting

    @classmethod
    def of(cls, case: Case) -> "Asymptote | None":
        limit, offset = true_limit(case), case.schedule.offset
        if not limit or offset is None:
            return None
        return cls(limit, offset, 1 / case.network.gap, forgetting=forgetting_rate(case) or 1)

    @property
    def relaxation(self) -> float:
        """A run shorter than this may end before its transient has begun."""
        return 10 ** min(max(1 / self.forgetting, 1), 18) * (self.offset + self.mixing)


@dataclass(frozen=True)
class TransientTime:
    """K_T, with a 95% interval if the curve was sampled. Without a value, `reason` says why."""

    value: int | None
    interval: tuple[int, int] | None = None
    reason: str = ""

    def __str__(self) -> str:
        if self.value is None:
            return self.reason
        return f"{self.value:,}" + (f" (95%: {self.interval[0]:,} to {self.interval[1]:,})" if self.interval else "")


DIVERGED = TransientTime(None, reason="none: the run diverged")
UNDEFINED = TransientTime(
    None, reason="none: it needs a 1/k asymptote, so noise, smooth losses and a large enough a/(k+k0)"
)


def measure(curves: Curves, asymptote: Asymptote | None, factor: float = FACTOR) -> TransientTime:
    """K_T from recorded curves. The interval holds the crossings of the two ends of the pointwise 95% interval."""
    if curves.diverged_at is not None:
        return DIVERGED
    if asymptote is None:
        return UNDEFINED
    t, last = curves.k + asymptote.offset, int(curves.k[-1])
    least, most = asymptote.interval or (asymptote.limit, asymptote.limit)
    limits = zip(pointwise_interval(curves, "mse"), (most, asymptote.limit, least), strict=True)
    low, mean, high = (curve * t / (factor * limit) for curve, limit in limits)
    if low[-1] > 1:
        return TransientTime(None, reason=f"not reached: K_T > {last:,}")
    earlier = np.searchsorted(t, t[-1] / 4)
    is_rising = low[-1] > 1.1 * high[earlier]
    if not high[-1] <= 1 or is_rising or (not (low > 1).any() and last < asymptote.relaxation):
        return TransientTime(None, reason=f"not reached: the run ends at k = {last:,}, too early or too noisy to tell")
    interval = None if (low == high).all() else (_crossing(curves.k, t, low), _crossing(curves.k, t, high))
    return TransientTime(_crossing(curves.k, t, mean), interval)


def exact(case: Case, moments: Moments, steps: int | None = None, factor: float = FACTOR) -> TransientTime:
    """K_T to the iteration. Without `steps`, the horizon grows until t·MSE has settled at its limit."""
    asymptote = Asymptote.of(case)
    if asymptote is None:
        return UNDEFINED

    def ratio(k: np.ndarray) -> np.ndarray:
        return moments.at(k).mean["mse"] * (k + asymptote.offset) / asymptote.limit

    horizon = steps or min(int(2 * asymptote.relaxation), LAST_STEP)
    while not steps and horizon < LAST_STEP and abs(ratio(np.array([horizon // 2, horizon])) - 1).max() > SETTLED:
        horizon = min(4 * horizon, LAST_STEP)
    k = log_marks(horizon)
    rough = measure(moments.at(k), asymptote, factor)
    while rough.value is not None and (above := np.flatnonzero(ratio(k)[:-1] > factor)).size:
        first, last = int(k[above[-1]]), int(k[above[-1] + 1])
        if last - first == 1:
            return TransientTime(first)
        k = np.unique([first + (last - first) * j // 32 for j in range(33)])
    return rough


def _crossing(k: np.ndarray, t: np.ndarray, ratio: np.ndarray) -> int:
    """The last k at which `ratio` exceeds 1, interpolated on log-log axes; 0 if it never does."""
    above = np.flatnonzero(ratio > 1)
    if not above.size:
        return 0
    j = above[-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.nan_to_num(np.log(ratio[j]) / np.log(ratio[j] / ratio[j + 1]), nan=1.0)
    return min(int(k[j] + t[j] * ((t[j + 1] / t[j]) ** share - 1)), int(k[j + 1]) - 1)
