"""What an engine runs."""

from dataclasses import dataclass

from cdsa_bounds.solver.networks import Network
from cdsa_bounds.solver.problems.problem import Problem
from cdsa_bounds.solver.schedule import Schedule


@dataclass(frozen=True, eq=False)
class Case:
    """Algorithm 1 on one problem and one network, with one choice of step sizes."""

    problem: Problem
    network: Network
    schedule: Schedule
    beta: float | None = None  # if the step sizes are the policy (25)–(26)

    @property
    def label(self) -> str:
        return label(self.network.topology, self.network.n, self.beta)


def label(topology: str, n: int | None, beta: float | None) -> str:
    return topology + (f", n = {n}" if n else "") + (f", β = {beta:g}" if beta else "")
