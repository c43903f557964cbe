"""Calibrates the statistics against exact curves: how often intervals cover, and how often verdicts are wrong.

Run: python benchmarks/calibration.py [SEEDS]
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

import cdsa_bounds as cdsa
from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.experiments.results import CaseResult
from cdsa_bounds.verification.judgement import judge

SETTINGS = (  # problem, agents on a path, steps, paths
    ("coupled", 10, 10_000, 200),
    ("coupled", 10, 3_000, 2_000),
    ("hard", 5, 30_000, 200),
    ("ridge", 10, 30_000, 200),
)


def run(kind: str, n: int, **section: Any) -> CaseResult:
    stepsize: Mapping[str, Any] = {} if kind == "ridge" else {"stepsize": {"beta": 3}}
    sections = {"problem": {"kind": kind}, "network": {"topology": "path", "n": n}, "run": section, **stepsize}
    return cdsa.run(sections).cases[0]


def is_violated(result: CaseResult, bound: np.ndarray) -> bool:
    limit, k = sp.Dummy(), result.curves.k
    return judge(result.curves, s.mse, limit, {limit: bound}, k >= 0).verdict == "violated"


def covers(interval: tuple[float, float] | None, value: float) -> bool:
    """A run that gives no interval counts as a miss."""
    return interval is not None and interval[0] <= value <= interval[1]


def main(seeds: int) -> None:
    print(f"Shares of {seeds} seeds.\n")
    print("| Run | Paths | Constant, 95% | Constant, 99.9% | K_T, 95% | True curve violated | 20% low, caught |")
    print("|---|---|---|---|---|---|---|")
    for kind, n, steps, paths in SETTINGS:
        exact = run(kind, n, steps=steps, engine="exact")
        truth, constant, time = exact.curves.mean["mse"], n * exact.asymptote.limit, exact.transient.value
        outcomes = []
        for seed in range(seeds):
            result = run(kind, n, steps=steps, paths=paths, seed=seed, engine="monte-carlo")
            leading = result.fit.leading
            outcomes.append(
                (
                    covers(leading.interval_95, constant),
                    covers(leading.interval_999, constant),
                    covers(result.transient.interval, time),
                    is_violated(result, truth),
                    is_violated(result, 0.8 * truth),
                )
            )
        shares = " | ".join(f"{share:.1%}" for share in np.mean(outcomes, axis=0))
        print(f"| `{kind}`, path {n}, to k = {steps:,} | {paths:,} | {shares} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
