"""A user's [[claim]], against one case's curves."""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.bounds.constants import CONSTANTS
from cdsa_bounds.bounds.statements import ASSUMPTIONS, Hypothesis
from cdsa_bounds.errors import InputError
from cdsa_bounds.experiments.formulas import parse, parse_condition, suggestion
from cdsa_bounds.experiments.results import CaseResult
from cdsa_bounds.experiments.schema import ClaimSection
from cdsa_bounds.solver.curves import SERIES
from cdsa_bounds.solver.numerics import compute
from cdsa_bounds.verification.judgement import RECORDED, Judgement, judge, judge_order
from cdsa_bounds.verification.theorems import rounding_floor

t = sp.Symbol("t", positive=True)
ALWAYS_KNOWN = {s.k, t, s.T2, *RECORDED}
OF_NETWORK = {s.n, s.rho}


@dataclass(frozen=True)
class Claim:
    """Each (smaller, larger) of `sides`, or else an order of convergence, for k from `start` to `stop`."""

    section: ClaimSection
    sides: tuple[tuple[sp.Expr, sp.Expr], ...]
    start: sp.Expr | None
    stop: sp.Expr | None

    @classmethod
    def read(cls, section: ClaimSection) -> "Claim":
        key = f"claim {section.name!r}"
        fixed = {symbol.name: symbol for symbol in (*s.INPUTS, *CONSTANTS[section.form])} | {"rho": s.rho}
        varying = {symbol.name: symbol for symbol in (*RECORDED, s.T2, s.k, t, s.alpha, s.gamma)} | {"MSE": s.mse}
        sides: list[tuple[sp.Expr, sp.Expr]] = []
        if section.bound is None and section.series not in SERIES:
            raise InputError(f"{key}, series: unknown series; {suggestion(section.series, list(SERIES))}")
        if section.bound is not None:
            condition = parse_condition(section.bound, varying | fixed, f"{key}, bound")
            for link in sp.And.make_args(condition):
                if not hasattr(link, "lts"):
                    raise InputError(f"{key}, bound: compare with <= or >=, and join comparisons only with `and`")
                sides.append((link.lts, link.gts))
            if not condition.has(s.T2, *RECORDED):
                raise InputError(f"{key}, bound: it names no recorded series; use one of {', '.join(SERIES)}")
        ends = {"from": section.start, "to": section.stop}
        start, stop = (None if text is None else parse(text, fixed, f"{key}, {end}") for end, text in ends.items())
        return cls(section, tuple(sides), start, stop)

    def judge(self, result: CaseResult, bands: int) -> Judgement:
        """`bands` is the number of inequalities, over all cases, that share the false-alarm rate."""
        section, curves, theory = self.section, result.curves, result.theory
        used = sp.Tuple(*self.sides, self.start or 0, self.stop or 0).free_symbols
        used |= {s.n} if s.T2 in used else set()
        values: dict = {t: curves.k + result.offset}
        if theory.schedule:
            values |= zip((s.alpha, s.gamma), theory.schedule.sizes(curves.k), strict=True)
        uses_constants = bool(used - ALWAYS_KNOWN - OF_NETWORK - values.keys())
        if uses_constants or result.case is None:
            values |= theory.floats(section.form)
        else:  # deriving the problem's constants can be slow
            values |= {s.n: result.case.network.n, s.rho: result.case.network.rho}
        if missing := sorted(map(str, used - ALWAYS_KNOWN - values.keys())):
            reasons = theory.unmet((*ASSUMPTIONS["repaired"], Hypothesis.POLICY))
            return Judgement.not_applicable([f"this run does not define {', '.join(missing)}", *reasons])

        start, stop = (None if end is None else float(compute(end, values).flat[0]) for end in (self.start, self.stop))
        stop = np.inf if stop is None else stop
        if section.order is not None:
            return judge_order(curves, section.series, section.order, section.tolerance, start, stop)
        claimed, floor = (curves.k >= (start or 0)) & (curves.k <= stop), rounding_floor(theory, curves)
        verdicts = [judge(curves, *pair, values, claimed, bands, floor) for pair in self.sides]
        worst = min(verdicts, key=lambda found: ("violated", "inconclusive", "holds").index(found.verdict))
        return worst.resting_on(theory.basis) if uses_constants else worst
