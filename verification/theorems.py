"""The paper's bounds, printed and repaired, set against a run."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import sympy as sp

from cdsa_bounds.bounds.rates import BOUNDS
from cdsa_bounds.bounds.statements import ASSUMPTIONS, FORMS, Bound, Form
from cdsa_bounds.solver.curves import DIVERGENCE, Curves
from cdsa_bounds.verification.iterated import iterated_bound
from cdsa_bounds.verification.judgement import RECORDED, Judgement, judge
from cdsa_bounds.verification.theory import BaseTheory, Theory

BANDS = len(RECORDED) + 1  # one for each series and for T2 serves every bound on it


@dataclass(frozen=True)
class BoundVerdict:
    id: str
    form: Form
    source: str
    series: str
    judgement: Judgement


def judge_bounds(theory: BaseTheory, curves: Curves, cases: int = 1) -> tuple[BoundVerdict, ...]:
    """Every closed-form bound. The false-alarm rate is shared among `cases` such runs."""
    return tuple(
        BoundVerdict(bound.id, form, bound.source, str(bound.series), _judge(theory, curves, bound, cases))
        for form in FORMS
        for bound in BOUNDS[form].values()
    )


def iterated_curves(theory: BaseTheory, k: np.ndarray) -> Mapping[str, np.ndarray]:
    """The iterated bound on each series, or nothing where it does not apply."""
    if isinstance(theory, Theory) and not theory.unmet(ASSUMPTIONS["repaired"]):
        return iterated_bound(theory, k)
    return {}


def judge_iterated(
    theory: BaseTheory, curves: Curves, iterated: Mapping[str, np.ndarray], cases: int = 1
) -> tuple[BoundVerdict, ...]:
    if not iterated:
        reasons = theory.unmet(ASSUMPTIONS["repaired"]) or [
            "it starts from the initial errors, so it needs a [problem]"
        ]
        return (BoundVerdict("iterated-mse", "repaired", "Iterated bound", "mse", Judgement.not_applicable(reasons)),)
    floor, limit = rounding_floor(theory, curves), sp.Dummy()
    verdicts = []
    for symbol, name in RECORDED.items():
        found = judge(curves, symbol, limit, {limit: iterated[name]}, ~np.isnan(iterated[name]), BANDS * cases, floor)
        verdicts.append(
            BoundVerdict(f"iterated-{name}", "repaired", "Iterated bound", name, found.resting_on(theory.basis))
        )
    return tuple(verdicts)


@np.errstate(all="ignore")
def rounding_floor(theory: BaseTheory, curves: Curves) -> np.ndarray:
    """δ², where δ is the error that floating point alone can leave in the iterates.

    It is relative to the errors now, and to earlier ones, whose rounding fades as 1/t at least. A blow-up that has
    passed counts only up to DIVERGENCE. The exact engine follows the error itself, so the size of the optimum matters
    to it only at the start; a simulation rounds x and θ at every step, and that builds up with k.
    """
    errors, optimum, n = np.sum(list(curves.mean.values()), axis=0), 1.0, 1
    if isinstance(theory, Theory):
        optimum, n = 1 + (theory.case.problem.z_star**2).sum(), theory.case.network.n
    t = curves.k + max((theory.schedule and theory.schedule.offset) or 0, 1.0)
    start = errors[0] + optimum
    errors[np.isnan(errors)] = np.inf
    size = np.fmax(errors, np.fmax.accumulate(np.fmax(np.fmin(errors, DIVERGENCE * start) * t, start * t[0])) / t)
    lasting = {"exact": 0, "external": 256, "monte-carlo": 256.0 + curves.k}[curves.engine]
    return np.finfo(float).eps ** 2 * n * (256 * size + lasting * optimum)


def _judge(theory: BaseTheory, curves: Curves, bound: Bound, cases: int) -> Judgement:
    if reasons := theory.unmet(bound.hypotheses):
        return Judgement.not_applicable(reasons)
    start = theory.start(bound)
    if start == np.inf:
        return Judgement.not_applicable(["C1 = 0, so there is no transient time"])
    if start > curves.k[-1]:
        return Judgement("inconclusive", f"it starts at k = {start:.4g}, after the run ends")
    floor = rounding_floor(theory, curves)
    values = theory.floats(bound.form)
    found = judge(curves, bound.series, bound.formula, values, curves.k >= start, BANDS * cases, floor)
    return found.resting_on(theory.basis)
