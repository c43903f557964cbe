"""The standard distributions, and rules that integrate over independent copies of them."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

import numpy as np
import sympy as sp
from scipy import linalg, special

from cdsa_bounds.solver.problems.algebra import Array
from cdsa_bounds.solver.problems.functions import Relu, Step, evaluate

Rule = tuple[np.ndarray, np.ndarray]  # nodes and weights

DRAW = Array("draw")
LARGEST_RULE = 20_000_000  # numbers in the nodes of an exact rule


@dataclass(frozen=True)
class Law:
    """The law of `transform`, where DRAW is standard normal or uniform on the open interval (0, 1)."""

    source: Literal["uniform", "normal"]
    transform: sp.Expr
    gauss: Callable[[int], Rule] = field(compare=False, repr=False)  # gauss(m) is exact up to degree 2m − 1

    def rule(self, order: int) -> Rule:
        nodes, weights = self.gauss(order)
        weights = weights / weights.sum()
        return (nodes, weights) if order > 1 else (np.array([nodes @ weights]), np.ones(1))

    def quantile(self, level: np.ndarray) -> np.ndarray:
        """Turns uniform numbers into draws."""
        return evaluate([self.transform], {DRAW: special.ndtri(level) if self.source == "normal" else level})[0]


def _centred_legendre(order: int) -> Rule:
    nodes, weights = special.roots_legendre(order)
    return nodes / 2, weights


def _two_sided_laguerre(order: int) -> Rule:
    nodes, weights = special.roots_laguerre(order)
    return np.r_[-nodes, nodes], np.r_[weights, weights]


UNIFORM = Law("uniform", DRAW - sp.S.Half, _centred_legendre)  # on (−1/2, 1/2)
NORMAL = Law("normal", DRAW, special.roots_hermitenorm)
EXPONENTIAL = Law("uniform", -sp.log(DRAW), special.roots_laguerre)
LAPLACE = Law("uniform", sp.log(1 - Relu(1 - 2 * DRAW)) - sp.log(1 - Relu(2 * DRAW - 1)), _two_sided_laguerre)


def bernoulli(probability: sp.Expr) -> Law:
    atoms = np.array([0.0, 1.0]), np.array([1 - probability, probability], float)
    return Law("uniform", Step(probability - DRAW), lambda _: atoms)


def lognormal(deviation: sp.Expr) -> Law:
    """exp(deviation·N(0, 1)). Its rule comes from the recurrence of the Stieltjes–Wigert polynomials."""

    def gauss(order: int) -> Rule:
        w, j = math.exp(deviation**2 / 2), np.arange(order)
        means, variances = w ** (2 * j - 1) * ((w**2 + 1) * w ** (2 * j) - 1), w ** (6 * j - 4) * (w ** (2 * j) - 1)
        nodes, vectors = linalg.eigh_tridiagonal(means, np.sqrt(variances[1:]))
        return nodes, vectors[0] ** 2

    return Law("normal", sp.exp(deviation * DRAW), gauss)


def has_exact_rule(dimension: int, degree: float) -> bool:
    if degree == math.inf:
        return dimension == 0
    level = int(degree) // 2
    return dimension * math.comb(2 * dimension + level, level) <= LARGEST_RULE


@lru_cache(maxsize=16)
def exact_rule(laws: Sequence[Law], degree: int) -> Rule:
    """Smolyak's sparse grid, exact for every polynomial of this total degree in independent coordinates."""
    dimension, level = len(laws), degree // 2
    if not laws:
        return np.empty((1, 0)), np.ones(1)
    rules = {(law, extra): law.rule(1 + extra) for law in set(laws) for extra in range(level + 1)}
    centre = np.concatenate([rules[law, 0][0] for law in laws])
    nodes, weights = [], []
    for spare in range(min(level, dimension - 1) + 1):
        coefficient = (-1) ** spare * math.comb(dimension - 1, spare)
        for refined in itertools.combinations_with_replacement(range(dimension), level - spare):
            extras = Counter(refined)
            for pairs in itertools.product(*(zip(*rules[laws[j], e], strict=True) for j, e in extras.items())):
                nodes.append(centre.copy())
                nodes[-1][list(extras)] = [node for node, _ in pairs]
                weights.append(coefficient * math.prod(weight for _, weight in pairs))
    return np.array(nodes), np.array(weights)


@lru_cache(maxsize=4)
def approximate_rule(laws: Sequence[Law], log2_points: int, smooth: bool = False) -> Rule:
    """For other integrands: a product of Gaussian rules if they are smooth in few coordinates, or a Sobol sequence."""
    order = min(int(2 ** (log2_points / len(laws))), 128)
    if smooth and order >= 32 and set(laws) <= {UNIFORM, NORMAL, EXPONENTIAL, LAPLACE}:
        nodes, weights = (np.meshgrid(*parts) for parts in zip(*(law.rule(order) for law in laws), strict=True))
        return np.column_stack([axis.ravel() for axis in nodes]), np.prod(weights, axis=0).ravel()
    from scipy.stats import qmc

    levels = qmc.Sobol(len(laws), bits=52, rng=0).random_base2(log2_points)
    points = np.column_stack([law.quantile(column) for law, column in zip(laws, levels.T, strict=True)])
    return points, np.full(len(points), 1 / len(points))
