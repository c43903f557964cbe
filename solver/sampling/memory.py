"""Refusing a run that cannot fit in memory."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from cdsa_bounds.errors import InputError
from cdsa_bounds.solver.case import Case
from cdsa_bounds.solver.sampling.batches import LANES, STREAM_WORDS

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
CURVE_COPIES = 12  # of a path's value at a mark, while its case runs; 5 remain


def needed(cases: Sequence[Case], marks: int, paths: int, threads: int, share: float, saving: bool) -> float:
    """Bytes at the peak, on the machine that gathers the results and simulates `share` of each case."""

    def running(case: Case) -> float:
        f, h, n = case.problem.f, case.problem.h, case.network.n
        state = n * paths * (f.size + h.size + STREAM_WORDS * (f.is_noisy + h.is_noisy))
        working = n * min(paths, LANES * threads) * (f.size + h.size)
        return share * (state + working) + (2 * state if saving else 0)

    return 8 * (max(map(running, cases), default=0) + paths * marks * (CURVE_COPIES + 5 * len(cases)))


def require(size: float, paths: int) -> None:
    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # the file is absent, or says "max"
        available = min(available, int(CONTAINER_LIMIT.read_text()))
    if size > available:
        raise InputError(
            f"run.paths: {paths:,} paths need about {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
            "are available; use fewer paths, fewer agents or fewer recorded iterations"
        )
