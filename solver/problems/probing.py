"""A loss's curvature and noise at scattered points: estimates of its constants, and evidence against stated ones."""

from dataclasses import dataclass

import numpy as np

from cdsa_bounds.solver.problems.derivation import LossConstants
from cdsa_bounds.solver.problems.expectations import covariance, is_exact, mean_gradient, mean_jacobian
from cdsa_bounds.solver.problems.loss import Loss
from cdsa_bounds.solver.problems.region import Region

DIRECTIONS = 12
NEAR = (0.1, 0.5, 1.0, 2.0)  # distances from the optimum, in units of the start's distance or 1, whichever is more
FAR = (*NEAR, 10.0, 1000.0)


@dataclass(frozen=True)
class Probes:
    """Each array has a row for each point, and a column for each agent."""

    points: np.ndarray
    least: np.ndarray  # eigenvalue of the Hessian
    greatest: np.ndarray
    sensitivity: np.ndarray  # ‖∂gradient/∂θ‖ at x*
    noise: np.ndarray
    gradient: np.ndarray  # squared norm
    tolerance: float

    def estimate(self, M: float | None) -> LossConstants:
        sigma2 = max((self.noise - (M or 0) * self.gradient).max(), 0.0)
        return LossConstants(self.least.min(), self.greatest.max(), sigma2, M or 0.0, self.sensitivity.max())

    def contradictions(self, stated: LossConstants) -> dict[str, str]:
        """For each field of `stated` that some point contradicts, what was seen there."""
        limits = {
            "convexity": ("curvature", self.least, -1, stated.convexity),
            "smoothness": ("curvature", self.greatest, 1, stated.smoothness),
            "sensitivity": ("sensitivity to θ", self.sensitivity, 1, stated.sensitivity),
            "sigma2": ("gradient variance", self.noise, 1, stated.sigma2 + stated.M * self.gradient),
        }
        found = {}
        for name, (quantity, seen, sign, limit) in limits.items():
            excess = sign * (seen - limit) - self.tolerance * abs(seen)
            if (excess > 0).any():
                point, agent = np.unravel_index(np.nanargmax(excess / (abs(seen) + abs(limit) + 1e-300)), excess.shape)
                where = np.array2string(self.points[point], precision=3, threshold=8, separator=", ")
                found[name] = f"agent {agent + 1} has {quantity} {seen[point, agent]:.6g} at {where}"
        return found


@np.errstate(all="ignore")
def probe(loss: Loss, z: np.ndarray, start: np.ndarray, region: Region | None, distances: tuple[float, ...]) -> Probes:
    """Probes at the optimum `z`, at the start and around them. Points where the loss is not finite are dropped."""
    rng = np.random.default_rng(0)
    directions = rng.standard_normal((len(distances) * DIRECTIONS, len(z)))
    lengths = np.repeat(distances, DIRECTIONS) * max(np.linalg.norm(start - z, axis=1).max(), 1.0)
    points = np.vstack([z, start[0], z + directions * (lengths / np.linalg.norm(directions, axis=1))[:, None]])
    p = loss.size
    if region:
        points[:, p:] = np.clip(points[:, p:], region.low, region.high)
    rows = []
    for point in points:
        hessians, at_x_star = mean_jacobian(loss, point)[..., :p], mean_jacobian(loss, np.r_[z[:p], point[p:]])[..., p:]
        if np.isfinite(hessians).all() and np.isfinite(at_x_star).all():
            spectrum = np.linalg.eigvalsh(hessians)
            sensitivity = np.linalg.norm(at_x_star, 2, axis=(1, 2)) if at_x_star.size else 0.0
            noise, gradient = covariance(loss, point).trace(axis1=1, axis2=2), mean_gradient(loss, point) ** 2
            rows.append(
                (point, *np.broadcast_arrays(spectrum[:, 0], spectrum[:, -1], sensitivity, noise, gradient.sum(1)))
            )
    kept, least, greatest, sensitivities, noises, gradients = map(np.array, zip(*rows, strict=True))
    return Probes(kept, least, greatest, sensitivities, noises, gradients, 1e-9 if is_exact(loss, 2) else 1e-2)
