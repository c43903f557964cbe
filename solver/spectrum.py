"""A graph Laplacian's spectrum, to full relative accuracy: its ends without a dense matrix, or all of it."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

DENSE_SIZE = 300
SMALL_GAP = 1e-2  # below this, an eigensolver's absolute error is worth removing


def laplacian(weights: sparse.csr_array) -> sparse.csr_array:
    """I − W, from the off-diagonal weights alone, so that nothing cancels against 1."""
    links = weights - sparse.diags_array(weights.diagonal())
    return sparse.csr_array(sparse.diags_array(links.sum(axis=1)) - links)


def dirichlet(weights: sparse.csr_array, vector: np.ndarray, sign: int = -1) -> float:
    """vᵀ(I + sign·W)v / vᵀv for a symmetric stochastic W, as a sum of squares."""
    links = weights.tocoo()
    return float(links.data @ (vector[links.row] + sign * vector[links.col]) ** 2 / (2 * vector @ vector))


def slowest_mode(weights: sparse.csr_array) -> np.ndarray:
    """An eigenvector of a connected, symmetric, stochastic W for its second-largest eigenvalue."""
    mode = _lowest(laplacian(weights))
    return mode - mode.mean()


def symmetric_gap(weights: sparse.csr_array) -> float:
    """1 − max(λ₂, −λₙ) of a connected, symmetric, stochastic W."""
    gap = dirichlet(weights, slowest_mode(weights))
    if 2 * weights.diagonal().min() >= gap:  # Gershgorin's bound on 1 + λₙ
        return gap
    return min(gap, dirichlet(weights, _lowest(sparse.eye_array(weights.shape[0]) + weights), sign=1))


def _lowest(matrix: sparse.csr_array) -> np.ndarray:
    """The lowest eigenvector orthogonal to the constants, of a matrix with spectrum in [0, 2] that preserves them."""
    n = matrix.shape[0]
    if n <= DENSE_SIZE:
        return linalg.eigh(matrix.toarray() + 3 / n, subset_by_index=(0, 0))[1][:, 0]
    start = np.random.default_rng(0).standard_normal(n)
    try:  # Lanczos is quick where the graph mixes well, which is where a factorisation would fill in
        lifted = LinearOperator((n, n), lambda v: matrix @ v + 3 * v.mean(), dtype=float)
        return eigsh(lifted, 1, which="SA", v0=start, tol=1e-10, ncv=40, maxiter=20 if n < 50_000 else 3)[1][:, 0]
    except ArpackNoConvergence:
        factors = splu(sparse.csc_array(matrix + 1e-13 * sparse.eye_array(n)), permc_spec="MMD_AT_PLUS_A")

        def solve(v: np.ndarray) -> np.ndarray:
            solution = factors.solve(v - v.mean())
            return solution - solution.mean()

        return eigsh(LinearOperator((n, n), solve, dtype=float), 1, v0=start, tol=1e-10)[1][:, 0]


def symmetric_modes(weights: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Every 1 − λ of a connected, symmetric, stochastic W, and orthonormal eigenvectors, the constant one first."""
    n = weights.shape[0]
    lowered = laplacian(weights).toarray() - 1 / n  # sets the constants well apart from the slowest mode
    gaps, vectors = linalg.eigh(lowered, driver="evd", overwrite_a=True, check_finite=False)
    gaps[0], vectors[:, 0] = 0, n**-0.5
    for j in np.flatnonzero(gaps < SMALL_GAP):
        gaps[j] = dirichlet(weights, vectors[:, j])
    return gaps, vectors


def schur_modes(weights: sparse.csr_array, output: str = "real") -> tuple[np.ndarray, np.ndarray]:
    """The Schur form of I − W for a connected, doubly stochastic W, and its Schur vectors, the constant one first."""
    n = weights.shape[0]
    others = linalg.helmert(n).T
    form, vectors = linalg.schur(others.T @ (laplacian(weights) @ others), output)
    return linalg.block_diag(0, form), np.c_[np.full(n, n**-0.5), others @ vectors]
