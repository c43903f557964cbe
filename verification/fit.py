"""Fitted curves: the paper's envelope a/(nt) + b/t^1.5 + c/t², and a log-log slope. Neither is a bound."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from cdsa_bounds.solver.curves import MARKS_PER_DECADE, Curves
from cdsa_bounds.verification.bands import Estimate, combine, margin

POWERS = np.array([1, 1.5, 2])
FEWEST_POINTS = 6
SHORTEST_SPAN = 4  # of a window, as a ratio of t
MISFIT = 1e-4  # the relative residual allowed beyond sampling error
RETREAT = 10  # the earliest window that fits hides a bias of several standard errors, so t starts this much later
RATE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Envelope:
    """The fit in relative error, over k in `window`, with t = k + offset."""

    n: int
    offset: float
    window: tuple[int, int]
    coefficients: tuple[float, ...]  # a, b and c, kept non-negative
    unconstrained: tuple[Estimate, ...]  # the same, free in sign: intervals at a boundary would not cover
    fits: bool  # whether the residuals are within sampling error

    @property
    def leading(self) -> Estimate:
        """The estimate of lim n·t·MSE."""
        return self.unconstrained[0]

    def __call__(self, k: np.ndarray) -> np.ndarray:
        return _terms(k + self.offset, self.n) @ self.coefficients


@dataclass(frozen=True)
class Slope:
    """The slope of a series against k on log-log axes."""

    window: tuple[int, int]
    estimate: Estimate

    def differs_from(self, slope: float, tolerance: float = RATE_TOLERANCE) -> bool:
        low, high = self.estimate.interval_999 or (self.estimate.value, self.estimate.value)
        return not (low - tolerance <= slope <= high + tolerance)


def fit_envelope(curves: Curves, n: int, offset: float) -> Envelope | None:
    """The fit on a window that ends with the run and starts once the model explains the curve. None if too short."""
    columns = _usable(curves, "mse")
    t = curves.k[columns] + offset
    starts = [j for j in range(len(t) - FEWEST_POINTS + 1) if t[-1] >= SHORTEST_SPAN * t[j]]
    if not starts or curves.diverged_at is not None:
        return None
    earliest = next((j for j in starts if _explains(curves, columns[j:], _terms(t[j:], n))), None)
    start = np.searchsorted(t, t[-1] / 10 if earliest is None else RETREAT * t[earliest])
    columns, t = columns[min(int(start), starts[-1]) :], t[min(int(start), starts[-1]) :]

    mse, terms = curves.mean["mse"][columns], _terms(t, n)
    scale = _scale(terms, mse)
    design = terms / scale[:, None]
    norms = np.linalg.norm(design, axis=0)
    coefficients = nnls(design / norms, mse / scale)[0] / norms
    free = tuple(combine(curves, "mse", columns, weights) for weights in _projector(terms, scale))
    return Envelope(n, offset, _window(curves, columns), tuple(coefficients.tolist()), free, earliest is not None)


def fit_slope(curves: Curves, start: float | None = None, stop: float = np.inf, series: str = "mse") -> Slope | None:
    """Least squares on logarithms, by default over the last decade of k. None with fewer than two usable points."""
    columns = _usable(curves, series)
    start = min(stop, curves.k[-1]) / 10 if start is None else start
    columns = columns[(start <= curves.k[columns]) & (curves.k[columns] <= stop)]
    if len(columns) < 2:
        return None
    log_k, mean = np.log(curves.k[columns]), curves.mean[series][columns]
    weights = (log_k - log_k.mean()) / (len(log_k) * log_k.var())
    return Slope(_window(curves, columns), combine(curves, series, columns, weights / mean, weights @ np.log(mean)))


def _usable(curves: Curves, series: str) -> np.ndarray:
    """The points that a logarithm allows, thinned so that each decade of k weighs the same."""
    mean = curves.mean[series]
    columns = np.flatnonzero((curves.k > 0) & (mean > 0) & np.isfinite(mean))[::-1]
    return columns[np.unique(np.round(2 * MARKS_PER_DECADE * np.log10(curves.k[columns])), return_index=True)[1]]


def _window(curves: Curves, columns: np.ndarray) -> tuple[int, int]:
    return int(curves.k[columns[0]]), int(curves.k[columns[-1]])


def _terms(t: np.ndarray, n: int) -> np.ndarray:
    return t[:, None] ** -POWERS / [n, 1, 1]


def _projector(terms: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The matrix that takes a curve to its coefficients, by least squares in error/scale."""
    design = terms / scale[:, None]
    norms = np.linalg.norm(design, axis=0)
    return np.linalg.pinv(design / norms) / norms[:, None] / scale


def _scale(terms: np.ndarray, mse: np.ndarray) -> np.ndarray:
    """What errors are relative to: a first fit, since weighting by the noisy values themselves biases a fit low."""
    first = terms @ _projector(terms, mse) @ mse
    return first if (first > mse / 4).all() else mse


def _explains(curves: Curves, columns: np.ndarray, terms: np.ndarray) -> bool:
    mse = curves.mean["mse"][columns]
    residual = np.eye(len(mse)) - terms @ _projector(terms, _scale(terms, mse))
    if paths := curves.paths:
        error = (curves.samples["mse"][:, columns] @ residual.T).std(axis=0) / paths**0.5
    else:
        error = curves.se["mse"][columns] if "mse" in curves.se else 0 * mse
    return bool((abs(residual @ mse) <= margin(curves, error, 0.005 / len(mse)) + MISFIT * mse).all())
