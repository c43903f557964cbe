"""Step sizes, as formulas in the iteration k."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from cdsa_bounds.bounds.symbols import k
from cdsa_bounds.solver.numerics import compute


@dataclass(frozen=True)
class Schedule:
    """α_k for x and γ_k for θ."""

    alpha: sp.Expr
    gamma: sp.Expr

    def __str__(self) -> str:
        return f"α = {spelled(self.alpha)} and γ = {spelled(self.gamma)}"

    def sizes(self, iterations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """α and γ at these iterations, which need not be whole numbers."""
        return compute(self.alpha, {k: iterations}), compute(self.gamma, {k: iterations})

    @cached_property
    def offset(self) -> float | None:
        """k0, if α = a/(k + k0). Rates are stated in t = k + k0."""
        form = harmonic(self.alpha)
        return None if form is None else float(form[1])


def spelled(size: sp.Expr) -> str:
    """The step size as one would type it."""
    form = harmonic(size)
    return f"{float(form[0]):.7g}/(k+{float(form[1]):.15g})" if form else str(size)


def harmonic(size: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """(a, k0), if the step size is a/(k + k0) with a > 0."""
    if size == 0 or not size.is_rational_function(k):
        return None
    top, bottom = (sp.Poly(part, k) for part in sp.fraction(sp.together(size)))
    if (top.degree(), bottom.degree()) != (0, 1) or top.LC() / bottom.LC() <= 0:
        return None
    return top.LC() / bottom.LC(), bottom.TC() / bottom.LC()
