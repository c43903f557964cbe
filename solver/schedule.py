"""Step sizes, as formulas in the iteration k."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from cdsa_bounds.bounds.symbols import k


@dataclass(frozen=True)
class Schedule:
    """α_k for x and γ_k for θ."""

    alpha: sp.Expr
    gamma: sp.Expr

    def sizes(self, iterations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """α and γ at these iterations, which need not be whole numbers."""
        at = np.asarray(iterations, float)
        with np.errstate(all="ignore"):
            alpha, gamma = self._sizes(at)
        return np.full(at.shape, alpha, float), np.full(at.shape, gamma, float)

    @cached_property
    def _sizes(self) -> Callable[[np.ndarray], list[np.ndarray]]:
        return sp.lambdify(k, [self.alpha, self.gamma], "numpy")

    @cached_property
    def offset(self) -> float | None:
        """k0, if α = a/(k + k0). Rates are stated in t = k + k0."""
        form = harmonic(self.alpha)
        return None if form is None else float(form[1])


def harmonic(size: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """(a, k0), if the step size is a/(k + k0) with a > 0."""
    if size == 0 or not size.is_rational_function(k):
        return None
    top, bottom = (sp.Poly(part, k) for part in sp.fraction(sp.together(size)))
    if (top.degree(), bottom.degree()) != (0, 1) or top.LC() / bottom.LC() <= 0:
        return None
    return top.LC() / bottom.LC(), bottom.TC() / bottom.LC()
