"""The asymptote of the MSE, from the Hessians and noise at the optimum. It is a prediction, not a bound."""

import numpy as np
from scipy import linalg

from cdsa_bounds.solver.case import Case
from cdsa_bounds.solver.problems.expectations import covariance
from cdsa_bounds.solver.schedule import harmonic


def true_limit(case: Case) -> float | None:
    """lim t·MSE for step sizes a/(k+k0), by the Lyapunov equation of the averaged (x, θ).

    None for other step sizes, or where they are too small for the error to fall as 1/t.
    """
    problem, alpha, gamma = case.problem, harmonic(case.schedule.alpha), harmonic(case.schedule.gamma)
    f_hessian, coupling, h_hessian = problem.hessians
    if alpha is None:
        return None
    a = float(alpha[0])
    drift, noise = a * f_hessian, a**2 * covariance(problem.f, problem.z_star).mean(axis=0)
    if coupling.any():
        if gamma is None:
            return None
        b = float(gamma[0])
        drift = np.block([[drift, a * coupling], [0 * coupling.T, b * h_hessian]])
        noise = linalg.block_diag(noise, b**2 * covariance(problem.h, problem.theta_star).mean(axis=0))
    drift -= np.eye(len(drift)) / 2
    if linalg.eigvals(drift).real.min() <= 1e-12:
        return None
    spread = linalg.solve_continuous_lyapunov(drift, noise / problem.n)
    return float(spread.diagonal()[: problem.f.size].sum())
