"""Monte Carlo runs of Algorithm 1."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
from scipy import sparse

from cdsa_bounds.solver.case import Case
from cdsa_bounds.solver.curves import Curves
from cdsa_bounds.solver.sampling.batches import RECORDED, shares


def simulate(
    cases: Sequence[Case],
    marks: np.ndarray,
    paths: int,
    seed: int,
    *,
    threads: int | None = None,
    mpi: Literal["paths", "agents"] | None = None,
    checkpoints: Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> list[Curves]:
    """The errors of each case at `marks`, on every sample path."""
    if mpi:
        raise NotImplementedError("MPI")
    return [_run(case, np.asarray(marks, np.int64), paths, seed, threads or 2) for case in cases]


def _run(case: Case, marks: np.ndarray, paths: int, seed: int, threads: int) -> Curves:
    from cdsa_bounds.solver.sampling import kernel
    from cdsa_bounds.solver.sampling.tiles import NATIVE, Model, Tile

    network, n = case.network, case.network.n
    mixing = network.local.copy()
    if network.averaging:
        mixing = sparse.hstack([mixing, sparse.csr_array(np.full((n, 1), network.averaging / n))], format="csr")
    model = Model(case.problem, range(n), mixing, network.averaging > 0, NATIVE)
    alpha, gamma = case.schedule.sizes(np.arange(marks[-1]))

    def run(share: range) -> np.ndarray:
        tile = Tile(model, share, seed, None)
        moments = np.zeros((len(marks), 3, tile.rows.shape[1]))
        kernel.advance(tile.address, 0, alpha, gamma, marks, moments)
        return tile.errors(moments)

    with ThreadPoolExecutor(threads) as pool:
        errors = np.concatenate(list(pool.map(run, shares(range(paths), -(-paths // 40), NATIVE))))
    samples = dict(zip(RECORDED, errors.swapaxes(0, 1), strict=True))
    return Curves.sampled(marks, {"mse": samples["U1"] + samples["V1"] / n, **samples})
