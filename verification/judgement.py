"""An inequality set against a run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.solver.curves import SERIES, Curves
from cdsa_bounds.solver.numerics import compute
from cdsa_bounds.solver.problems.assumptions import Origin
from cdsa_bounds.verification.bands import FALSE_ALARM, error_across_series, margin
from cdsa_bounds.verification.fit import fit_slope

Verdict = Literal["holds", "violated", "not-applicable", "inconclusive"]

RECORDED: dict[sp.Symbol, str] = {getattr(s, name): name for name in SERIES}
WIDE = 0.5  # a band whose half-width is over this share of the estimate says little
RELATIVE_ROUNDING = 1e-9


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    detail: str
    slack: float | None = None  # the least ratio of the larger side to the smaller
    first_violation: int | None = None

    @classmethod
    def not_applicable(cls, reasons: list[str]) -> "Judgement":
        return cls("not-applicable", "; ".join(dict.fromkeys(reasons)))

    def resting_on(self, basis: Origin) -> "Judgement":
        """Says so if the constants under the verdict were not all derived."""
        caveat = "" if basis == "derived" else f"; not certified, as some constants were {basis}"
        return replace(self, detail=self.detail + caveat)


def rounding(error: np.ndarray, floor: ArrayLike) -> np.ndarray:
    """How far a squared error can move when the iterates are off by δ = √floor."""
    return 2 * np.sqrt(floor) * np.sqrt(abs(error)) + floor


@np.errstate(all="ignore")
def judge(
    curves: Curves,
    smaller: sp.Expr,
    larger: sp.Expr,
    values: Mapping[sp.Symbol, ArrayLike],
    claimed: np.ndarray,
    bands: int = 1,
    floor: ArrayLike = 0.0,
) -> Judgement:
    """Whether smaller ≤ larger at each recorded k where `claimed` is true.

    Either side may hold recorded series, and `values` gives every other symbol. The false-alarm rate is shared among
    `bands` such bands, and `floor` is the squared error that rounding alone can leave.
    """
    smaller, larger = (sp.S(side.xreplace({s.T2: s.U2 + s.V2 / s.n})) for side in (smaller, larger))
    used = {symbol: name for symbol, name in RECORDED.items() if smaller.has(symbol) or larger.has(symbol)}
    if absent := [name for name in used.values() if name not in curves.mean]:
        return Judgement("inconclusive", f"the curves do not record {' or '.join(absent)}")
    k = curves.k
    point = {**values, s.k: k, **{symbol: curves.mean[name] for symbol, name in used.items()}}
    left, right = compute(smaller, point), compute(larger, point)
    excess = left - right
    claimed = claimed & ((k > 0) | np.isfinite(excess))  # a rate is not meant for k = 0
    if not claimed.any():
        return Judgement(
            "inconclusive", f"no recorded k, up to {k[-1]:,}, is in its range; raise `steps`, or `record` one"
        )

    slopes = {name: _slope(smaller - larger, symbol, point) for symbol, name in used.items()}
    size = sum((abs(slope) * curves.mean[name] for name, slope in slopes.items()), np.zeros(len(k)))
    width = margin(curves, error_across_series(curves, slopes), FALSE_ALARM / (bands * claimed.sum()))
    # Squared errors are skewed: a mean that came out low has a low standard error too. So a band is longer upwards.
    upwards = np.where(width > 0, width / np.maximum(1 - width / size, 0), 0)
    below = np.where(np.all([slope >= 0 for slope in slopes.values()], axis=0), width, upwards)
    tolerance = RELATIVE_ROUNDING * np.fmin(abs(left), abs(right))
    for name, slope in slopes.items():
        tolerance += np.nan_to_num(abs(slope) * rounding(curves.mean[name], floor), posinf=np.inf)

    ratios = (right / left)[claimed & (left > np.asarray(floor)) & ~np.isnan(right / left)]
    slack = float(ratios.min()) if ratios.size and np.isfinite(ratios.min()) else None
    caveat = _caveat(curves, list(used.values()))
    if (violated := claimed & (excess - below > tolerance)).any():
        j = int(violated.argmax())
        return Judgement(
            "violated", f"first at k = {k[j]:,}, where {left[j]:.4g} > {right[j]:.4g}{caveat}", slack, int(k[j])
        )
    if curves.diverged_at is not None:
        return Judgement("inconclusive", f"the run diverged at k = {curves.diverged_at:,}")
    if (undefined := claimed & np.isnan(excess)).any():
        return Judgement("inconclusive", f"it is undefined at k = {k[undefined][0]:,}")
    if (drowned := claimed & (excess - below > abs(right)) & (right > 0) & (curves.engine != "exact")).any():
        return Judgement("inconclusive", f"at k = {k[drowned][0]:,} it is below the rounding error of the curve")
    reaches = claimed & ~(excess + upwards <= tolerance)
    if (vague := reaches & ~(width <= WIDE * size)).any():
        detail = f"at k = {k[vague][0]:,} the band reaches past it and is too wide to say much; use more paths"
        return Judgement("inconclusive", detail, slack)
    span = f"at {claimed.sum():,} recorded k from {k[claimed][0]:,} to {k[claimed][-1]:,}"
    close = f", though within sampling error of failing at {reaches.sum():,} of them" if reaches.any() else ""
    return Judgement("holds", span + close + caveat, slack)


def judge_order(
    curves: Curves, series: str, order: float, tolerance: float, start: float | None, stop: float
) -> Judgement:
    """Whether the series falls as k^−order, to within `tolerance` in the exponent."""
    if series not in curves.mean:
        return Judgement("inconclusive", f"the curves do not record {series}")
    if curves.diverged_at is not None:
        return Judgement("violated", f"the run diverged at k = {curves.diverged_at:,}")
    slope = fit_slope(curves, start, stop, series)
    if slope is None:
        return Judgement("inconclusive", "fewer than two recorded k in its range have a positive value")
    measured = -slope.estimate.value
    detail = f"the order is {measured:.3f} for k from {slope.window[0]:,} to {slope.window[1]:,}"
    is_vague = slope.estimate.interval_95 is None and curves.engine != "exact" and bool(curves.paths or curves.se)
    if not is_vague and slope.differs_from(-order, tolerance):
        return Judgement("violated", detail + _caveat(curves, [series]))
    low, high = slope.estimate.interval_95 or (0, 0)
    if is_vague or not high - low <= 2 * tolerance or abs(measured - order) > tolerance:
        return Judgement("inconclusive", f"{detail}, too uncertain for a tolerance of {tolerance:g}; use more paths")
    return Judgement("holds", detail + _caveat(curves, [series]))


def _slope(expr: sp.Expr, symbol: sp.Symbol, point: Mapping[sp.Symbol, ArrayLike]) -> np.ndarray:
    """The partial derivative, by a central difference, which also serves at kinks."""
    value = np.asarray(point[symbol])
    if (derivative := expr.diff(symbol)).is_number:
        return np.full(value.shape, float(derivative))
    step = 1e-4 * value
    return np.nan_to_num(
        (compute(expr, {**point, symbol: value + step}) - compute(expr, {**point, symbol: value - step})) / (2 * step)
    )


def _caveat(curves: Curves, used: list[str]) -> str:
    if curves.paths or all(name in curves.se for name in used):
        return ""
    return ". The curve has no standard errors, so its values were taken as exact and sampling error was not tested"
