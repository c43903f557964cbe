"""Any problem whose moments close: one dense covariance over all modes and all random coordinates.

With G = I − W, steps S and Jacobians J, let E = G + W·S·J. Then P⁺ = (I − E)·P·(I − E)ᵀ + W·S·Q·S·Wᵀ, where the noise
Q has a block for each agent. The mean of θ is solved first, then that of x, then P. Jumps are guided by the problem in
which all agents have the average Hessian, as its modes are separate.
"""

import numpy as np
from scipy import linalg, sparse

from cdsa_bounds.solver import spectrum
from cdsa_bounds.solver.case import Case
from cdsa_bounds.solver.exact.blocks import RESOLVED, Block, Guide, Jump
from cdsa_bounds.solver.exact.system import LEAK, State, System, in_modes
from cdsa_bounds.solver.networks import Network


def is_theta_random(case: Case) -> bool:
    return case.problem.h.is_noisy and case.schedule.gamma != 0


def count_modes(network: Network) -> int:
    """After one step on the complete graph only the average is left."""
    return 1 if network.averaging == 1 else network.n


class Joint(System):
    """The state is the means of x and θ, each (mode, coordinate), and P, whose index is (coordinate, mode)."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.G, self.vectors = _modes(case.network)
        self.modes, self.width = len(self.G), self.p + self.q * is_theta_random(case)
        W = np.eye(self.modes) - self.G
        self.mix = W @ self.vectors.T  # from agents to modes, by way of one round of mixing
        self.bias_x, self.bias_theta = (W @ in_modes(self.vectors, g.bias, average=False) for g in (self.f, self.h))
        self.gaps, self.eigenvectors = _eigenvectors(case.network, self.G)
        start = in_modes(self.vectors, self.start)
        self.outside = (self.start - self.start.mean(axis=0)) * (self.modes < case.network.n)  # of the modes, at k = 0
        self.first = start[:, : self.p], start[:, self.p :], np.zeros((self.width * self.modes,) * 2)

    def advance(self, block: Block, state: State) -> State:
        alpha, gamma = (size[:, None, None] for size in self.case.schedule.sizes(block.k))
        p, every = self.p, slice(0, None)

        def of_agents(rows: slice, mean: np.ndarray, coordinates: slice) -> np.ndarray:
            errors = self.vectors @ mean
            if block.start == rows.start == 0:
                errors[0] += self.outside[:, coordinates]
            return errors

        def guide(part: int, pulls: np.ndarray) -> Guide:
            assert isinstance(block, Jump)
            scale = self.scales_from(self.floored(block, self.sizes(tuple(y[None] for y in state))[0]))[part]
            return self._guide(pulls.mean(axis=(0, 1)), scale, is_covariance=part == 2)

        def theta_drift(rows: slice, y: np.ndarray) -> np.ndarray:
            change = self.h.change(of_agents(rows, y, slice(p, None)))
            return self.G @ y + gamma[rows] * (self.mix @ change + self.bias_theta)

        def theta_guide() -> Guide:
            return guide(1, gamma[..., None] * self.h.jacobian((self.vectors @ state[1])[None]))

        theta = block.solve(state[1], theta_drift, theta_guide)
        thetas = of_agents(every, theta, slice(p, None))
        pull_x, pull_theta = alpha[..., None] * self.f.jacobian(thetas), gamma[..., None] * self.h.jacobian(thetas)
        push = alpha * (self.mix @ self.f.change(thetas) + self.bias_x)
        if isinstance(block, Jump):
            self._require_stable(block, pull_x[..., :p])
            self._require_stable(block, pull_theta)

        def x_drift(rows: slice, y: np.ndarray) -> np.ndarray:
            pulled = pull_x[rows, ..., :p] @ of_agents(rows, y, slice(p))[..., None]
            return self.G @ y + self.mix @ pulled[..., 0] + push[rows]

        x = block.solve(state[0], x_drift, lambda: guide(0, pull_x[..., :p]))
        noises = [(slice(p), alpha, self.f.noise(np.concatenate([of_agents(every, x, slice(p)), thetas], axis=-1)))]
        pulls = np.zeros((len(x), max(pull_x.shape[1], pull_theta.shape[1]), self.width, self.width))
        pulls[:, :, :p] = pull_x[..., : self.width]
        if self.width > p:
            pulls[:, :, p:, p:] = pull_theta
            noises.append((slice(p, None), gamma, self.h.noise(thetas)))
        E = self._operator(pulls)

        def covariance_drift(rows: slice, P: np.ndarray) -> np.ndarray:
            own = self._own_covariances(P)
            Q = np.zeros(own.shape)
            for part, steps, noise in noises:
                seen = own[..., part.start :, part.start :]
                Q[..., part, part] = steps[rows, None] ** 2 / 2 * noise.covariance(rows, seen)
            half = E[rows] @ P
            half -= (half @ E[rows].mT) / 2
            half -= _sandwich(self.mix, Q, self.mix.T)
            return half + half.mT

        return x, theta, block.solve(state[2], covariance_drift, lambda: guide(2, pulls))

    def variances(self, states: State) -> tuple[np.ndarray, np.ndarray]:
        diagonal = np.einsum("tii->ti", states[2]).reshape(-1, self.width, self.modes)
        return diagonal[:, : self.p].sum(axis=1), diagonal[:, self.p :].sum(axis=1)

    def scales(self, x: np.ndarray, theta: np.ndarray) -> State:
        stacked = np.r_[np.tile(x, self.p), np.tile(theta, self.width - self.p)]
        return x[:, None], theta[:, None], np.outer(stacked, stacked)

    def floored(self, jump: Jump, sizes: np.ndarray) -> np.ndarray:
        """Here rounding also passes between the average and the deviations."""
        floored = super().floored(jump, sizes)
        return floored + LEAK * floored[..., [1, 0, 3, 2]] * self.reach(jump)

    def _operator(self, pulls: np.ndarray) -> np.ndarray:
        """E, from S·J as (time, agent, coordinate, coordinate)."""
        return _sandwich(self.mix, pulls, self.vectors) + np.kron(np.eye(pulls.shape[-1]), self.G)

    def _own_covariances(self, P: np.ndarray) -> np.ndarray:
        """The diagonal blocks of P over the agents: (time, agent, coordinate, coordinate)."""
        half = (P.reshape(-1, self.modes) @ self.vectors.T).reshape(len(P), self.width, self.modes, self.width, -1)
        return np.einsum("tajbi,ji->tabi", half, np.ascontiguousarray(self.vectors.T)).transpose(0, 3, 1, 2)

    def _require_stable(self, jump: Jump, pulls: np.ndarray) -> None:
        """If no agent's own step expands errors then neither does E. Otherwise its eigenvalues decide."""
        pulls = pulls[:: len(pulls) // 2]
        own = np.linalg.eigvalsh(pulls) if self.modes > 1 else None
        if own is None or own.max() > 2 or own.min() < -RESOLVED / jump.length:
            jump.require_stable(np.linalg.eigvals(self._operator(pulls)))

    def _guide(self, pull: np.ndarray, scale: np.ndarray, is_covariance: bool) -> Guide:
        rates = self.gaps[:, None] + np.outer(1 - self.gaps, pull.diagonal())
        if is_covariance:
            rates = rates.T.ravel()
            rates = rates[:, None] + rates - np.outer(rates, rates)

        def transform(matrix: np.ndarray | None, y: np.ndarray) -> np.ndarray:
            if matrix is None or not is_covariance:
                return y if matrix is None else matrix @ y
            for _ in range(2):
                y = (y.reshape(-1, self.modes) @ matrix.T).reshape(y.shape).mT
            return y

        def back(y: np.ndarray) -> np.ndarray:
            y = transform(self.eigenvectors, y).real
            return (y + y.mT) / 2 if is_covariance else y

        inverse = None if self.eigenvectors is None else linalg.inv(self.eigenvectors)
        return Guide(rates, scale, lambda y: transform(inverse, y), back)


def _modes(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """I − W in a real orthonormal basis that starts with the average, and that basis."""
    if count_modes(network) == 1:
        return np.zeros((1, 1)), np.full((network.n, 1), network.n**-0.5)
    weights = sparse.csr_array(network.dense())
    if not network.is_symmetric:
        return spectrum.schur_modes(weights)
    gaps, vectors = spectrum.symmetric_modes(weights)
    return np.diag(gaps), vectors


def _eigenvectors(network: Network, G: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """A diagonal form near G, for guides alone. A slight disturbance gives even a defective W a usable one."""
    if network.is_symmetric:
        return G.diagonal(), None
    disturbance = np.random.default_rng(0).standard_normal(G[1:, 1:].shape) * network.gap / (100 * len(G) ** 0.5)
    gaps, vectors = linalg.eig(G[1:, 1:] + disturbance)
    return np.r_[0, gaps], linalg.block_diag(1, vectors)


def _sandwich(left: np.ndarray, blocks: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left·diag(blocks)·right, with the index (coordinate, mode), from (time, agent, coordinate, coordinate)."""
    weighted = np.ascontiguousarray(blocks.transpose(0, 2, 3, 1))[:, :, None] * left[:, None]
    side = blocks.shape[-1] * len(left)
    return (weighted.reshape(-1, len(right)) @ right).reshape(-1, side, side)
