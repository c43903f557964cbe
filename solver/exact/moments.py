"""The exact engine: the errors' expectations from their moment recursions, with no sampling."""

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from cdsa_bounds.errors import InputError
from cdsa_bounds.solver.case import Case
from cdsa_bounds.solver.curves import DIVERGENCE, SERIES, Curves
from cdsa_bounds.solver.exact.blocks import DEGREE, Block
from cdsa_bounds.solver.exact.fields import has_affine_noise
from cdsa_bounds.solver.exact.joint import Joint, is_theta_random
from cdsa_bounds.solver.exact.march import FIRST_JUMP, LONGEST_WALK, SHORTEST, march
from cdsa_bounds.solver.exact.separate import Separate
from cdsa_bounds.solver.exact.smoothness import smooth_length
from cdsa_bounds.solver.problems.expectations import is_exact, mean_gradient, mean_jacobian
from cdsa_bounds.solver.problems.loss import Loss

MAX_MODES = 5_000  # eigenvectors of W
MAX_SIDE = 640  # rows of a dense covariance
MAX_NUMBERS = 40_000_000  # in one table
MAX_STEPS = 2_000_000  # single steps, each of which is kept
MAX_KEPT = 3_000_000  # iterations kept, for runs that turn out harder than their step sizes suggest
MAX_SECONDS = 3_600  # by the estimate of `cost`
RUNAWAY = 100_000  # single steps in which a run already past DIVERGENCE keeps growing, before it is given up
SURVEYED = 1_500  # blocks that `cost` looks at

SAMPLE = 'use engine = "monte-carlo"'

# The matrices are small and many, so threads gain little, and on a busy machine their waiting costs tenfold.
_on_one_thread = threadpool_limits.wrap(limits=1, user_api="blas")


class Moments:
    """The exact curves of one case. What has been computed is kept, so that later calls are cheap."""

    @_on_one_thread
    def __init__(self, case: Case) -> None:
        if reason := obstacle(case, 0):
            raise InputError(f"the exact engine cannot run {case.label}: {reason}")
        self.case = case
        system = Separate(case) if _is_separate(case) else Joint(case)
        self._march, self._rounding = march(system), system.rounding
        self._blocks: list[tuple[Block, np.ndarray]] = []
        self._ends = [0]
        self._kept = self._runaway = 0
        self._has_diverged = False
        average, deviations = system.start.mean(axis=0), system.start - system.start[0]
        squares = np.c_[case.problem.n * average**2, ((deviations - deviations.mean(axis=0)) ** 2).sum(axis=0)]
        self._first = np.r_[squares[: system.p].sum(axis=0), squares[system.p :].sum(axis=0)]

    @_on_one_thread
    @np.errstate(all="ignore")
    def at(self, k: np.ndarray) -> Curves:
        """The curves at these iterations, which are sorted. They are NaN once the run has diverged."""
        k = np.asarray(k, np.int64)
        while self._ends[-1] < k.max(initial=0) and not self._has_diverged:
            self._extend()
        sizes = np.full((len(k), 4), np.nan)
        sizes[k == 0] = self._first
        cuts = np.searchsorted(k, self._ends, side="right")
        for index in np.flatnonzero(np.diff(cuts)):
            (block, values), rows = self._blocks[index], slice(*cuts[index : index + 2])
            sizes[rows] = block.interpolate(values, k[rows])
        sizes[np.isinf(sizes)] = np.nan
        sizes[sizes < self._rounding * sizes[:, [1, 1, 3, 3]]] = 0
        n = self.case.problem.n
        U1, V1, U2, V2 = np.maximum(sizes, 0).T / [[n], [1], [n], [1]]
        return Curves.exact(k, dict(zip(SERIES, (U1 + V1 / n, U1, V1, U2, V2), strict=True)))

    def _extend(self) -> None:
        if self._kept > MAX_KEPT:
            raise InputError(
                f"the exact engine cannot run {self.case.label} beyond k = {self._ends[-1]:,}: the run is too close "
                "to instability to jump over; lower `steps` or the step sizes"
            )
        block, sizes = next(self._march)
        self._blocks.append((block, sizes))
        self._ends.append(block.start + block.length)
        self._kept += len(sizes)
        is_rising = sizes[-1].sum() > max(DIVERGENCE * max(self._first.sum(), self.case.problem.n), sizes[0].sum())
        self._runaway = self._runaway + min(block.length, SHORTEST) if is_rising else 0
        self._has_diverged = not sizes[-1].sum() < 1e300 or self._runaway > RUNAWAY


def obstacle(case: Case, steps: int) -> str | None:
    """Why the exact engine cannot take this many steps of the case, with the mend, or None if it can."""
    f, h = case.problem.f, case.problem.h
    if f.degree(f.variables) > 1:
        return f"the gradient of f is not affine in x, so the moments do not close; {SAMPLE}"
    if is_theta_random(case) and not _is_affine(case):
        culprit = "h is not affine in θ" if h.degree(h.variables) > 1 else "f is not affine in x and θ together"
        return f"θ is noisy and the gradient of {culprit}, so the moments do not close; {SAMPLE}"
    if not is_exact(f, 2) or (is_theta_random(case) and not is_exact(h, 2)):
        return f"a gradient is not a polynomial of low degree in its random variables, as exact moments need; {SAMPLE}"
    if _is_separate(case):
        if (modes := _count_modes(case)) > MAX_MODES:
            return f"it needs all {modes:,} eigenvectors of W, over the limit of {MAX_MODES:,}; lower n, or {SAMPLE}"
    elif (side := _side(case)) > MAX_SIDE:
        return f"its covariance would have {side:,} rows, over the limit of {MAX_SIDE}; lower n, or {SAMPLE}"
    if (numbers := _count_numbers(case)) > MAX_NUMBERS:
        return f"it would hold {numbers:,} numbers, over the limit of {MAX_NUMBERS:,}; lower the dimension, or {SAMPLE}"
    stepped, jumps = _count_blocks(case, steps)
    if stepped + 4 * DEGREE * jumps > MAX_STEPS:  # error control may ask for a few times as many jumps
        return f"the step sizes have too many kinks or waves to jump over; lower `steps` to {MAX_STEPS:,}, or {SAMPLE}"
    if (seconds := cost(case, steps)) > MAX_SECONDS:
        return f"it needs about {seconds:,.0f} s, over the limit of {MAX_SECONDS:,}; lower `steps` or n, or {SAMPLE}"
    return None


def cost(case: Case, steps: int) -> float:
    """A rough estimate of the CPU seconds that `Moments` needs for this many steps."""
    (stepped, jumps), numbers = _count_blocks(case, steps), _count_numbers(case)
    if _is_separate(case):
        eigenvectors = _count_modes(case) ** 3 * (1e-10 if case.network.is_symmetric else 4e-9)
        return eigenvectors + stepped * (5e-6 + 1e-9 * numbers) + jumps * (1e-3 + 1e-7 * numbers)
    side, losses = _side(case), (case.problem.f, case.problem.h)
    drift = 9e-11 * side**3 + 1.8e-8 * side**2 + 5e-10 * numbers
    tables = sum(_integration(loss) for loss in losses)
    afresh = sum(_integration(loss) for loss in losses if not _is_tabulated(loss))
    return tables + stepped * (8e-5 + drift + afresh) + jumps * (5e-3 + DEGREE * (12 * drift + 5 * afresh))


def _integration(loss: Loss) -> float:
    """The seconds that the moments of a gradient take at one point."""
    nodes = 1 + 2 * sum(symbol.width for symbol in loss.random) ** 2 * loss.has_random_slope
    entries = loss.size * sum(block.width for block in loss.arguments)
    rows = int(loss.data.offsets[-1]) if loss.data else 1
    return 7e-4 + rows * nodes * entries * (1e-8 + 1e-10 * entries * loss.has_random_slope)


def _is_affine(case: Case) -> bool:
    return all(loss.degree(loss.arguments) <= 1 for loss in (case.problem.f, case.problem.h))


def _is_separate(case: Case) -> bool:
    problem, W = case.problem, case.network.local
    if not _is_affine(case) or problem.f.has_random_slope or (problem.h.has_random_slope and is_theta_random(case)):
        return False
    slopes = mean_jacobian(problem.f, problem.z_star), mean_jacobian(problem.h, problem.theta_star)
    is_normal = case.network.is_symmetric or sparse.linalg.norm(W @ W.T - W.T @ W, 1) < 1e-15
    return is_normal and all((slope == slope[0]).all() for slope in slopes)


def _is_tabulated(loss: Loss) -> bool:
    """Whether a few tables give its moments at every point. Otherwise each iteration integrates over its samples."""
    return loss.degree(loss.arguments) <= 2 and has_affine_noise(loss)


def _count_modes(case: Case) -> int:
    network, dimension = case.network, case.problem.f.size + case.problem.h.size
    if network.averaging and _is_separate(case):
        return min(network.n, 2 * dimension + 1)
    return 1 if network.averaging == 1 else network.n


def _side(case: Case) -> int:
    return _count_modes(case) * (case.problem.f.size + case.problem.h.size * is_theta_random(case))


def _count_numbers(case: Case) -> int:
    """The size of the largest table of a jump, apart from a dense covariance."""
    problem, modes = case.problem, _count_modes(case)
    p, q = problem.f.size, problem.h.size
    if _is_separate(case):
        return (DEGREE + 1) * modes * (p + q) * (q + 2)
    sizes = [modes * (p + q) ** 2 * max(DEGREE + 1, 0 if _is_affine(case) else q)]
    for loss, star in [(problem.f, problem.z_star), (problem.h, problem.theta_star)][: 1 + is_theta_random(case)]:
        fourth = (loss.size * (len(star) + 1)) ** 2
        if not has_affine_noise(loss):
            sizes.append((DEGREE + 1) * modes * fourth)
        elif loss.has_random_slope:
            sizes.append(min(modes, len(mean_gradient(loss, star))) * fourth)
    return max(sizes)


def _count_blocks(case: Case, steps: int) -> tuple[float, float]:
    """How many single steps and how many jumps the step sizes call for."""
    k = stepped = min(steps, FIRST_JUMP)
    jumps, length, walk = 0, SHORTEST, SHORTEST
    for _ in range(SURVEYED):
        if k >= steps or stepped > MAX_STEPS:
            break
        length = smooth_length(case.schedule, k, min(2 * max(length, SHORTEST), k), SHORTEST)
        if length:
            k, jumps, walk = k + length, jumps + 1, SHORTEST
        else:
            walk = min(walk, steps - k)
            k, stepped, walk = k + walk, stepped + walk, min(2 * walk, LONGEST_WALK)
    share = steps / k if k < steps else 1
    return stepped * share, jumps * share
