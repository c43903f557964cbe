"""The built-in problems. Each is only a pair of sampled losses, like a user's own."""

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from cdsa_bounds.solver.problems.algebra import Apply, Array, Symmetric, dot
from cdsa_bounds.solver.problems.functions import Softplus
from cdsa_bounds.solver.problems.laws import NORMAL, UNIFORM
from cdsa_bounds.solver.problems.loss import Data, Loss
from cdsa_bounds.solver.problems.problem import Problem

PAPER_X_TILDE = (1.0, 3.0, 5.0, 4.0, 9.0)

theta = Array("theta")


def ridge(
    n: int,
    x_tilde: ArrayLike = PAPER_X_TILDE,
    noise: float = 0.1,
    sigma_theta: float = 0,
    x0: ArrayLike = 0,
    theta0: ArrayLike = 1,
    batch: int = 1,
) -> Problem:
    """Section 5.1: features u are uniform, and the response is u·x̃ plus Gaussian noise of this deviation."""
    weights = np.array([x_tilde], float)
    x, u, truth, e = *(Array(name, weights.size) for name in ("x", "u", "x_tilde")), Array("e")
    f = (dot(u, x - truth) - noise * e) ** 2 + theta * dot(x, x)
    loss = Loss(f, (x,), (theta,), {u: UNIFORM, e: NORMAL}, {truth: weights}, batch=batch)
    return started("ridge", n, loss, learn_penalty(n, sigma_theta), x0, theta0)


def ridge_on_data(
    features: np.ndarray,
    target: np.ndarray,
    offsets: np.ndarray,
    sigma_theta: float = 0,
    x0: ArrayLike = 0,
    theta0: ArrayLike = 1,
    batch: int = 1,
) -> Problem:
    n, p = len(offsets) - 1, features.shape[1]
    x, u, v = Array("x", p), Array("u", p), Array("v")
    data = Data({u: features, v: target[:, None]}, offsets)
    loss = Loss((dot(u, x) - v) ** 2 + theta * dot(x, x), (x,), (theta,), data=data, batch=batch)
    return started("ridge", n, loss, learn_penalty(n, sigma_theta), x0, theta0)


def logistic(
    features: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray,
    sigma_theta: float = 0,
    x0: ArrayLike = 0,
    theta0: ArrayLike = 0,
    batch: int = 1,
) -> Problem:
    """Section 5.2, with labels ±1 and each agent's loss averaged over its rows."""
    n, p = len(offsets) - 1, features.shape[1]
    x, signed = Array("x", p), Array("z", p)
    data = Data({signed: labels[:, None] * features}, offsets)
    loss = Loss(Softplus(-dot(signed, x)) + theta * dot(x, x) / (2 * n), (x,), (theta,), data=data, batch=batch)
    return started("logistic", n, loss, learn_penalty(n, sigma_theta), x0, theta0)


def two_clouds(n: int, samples: int = 100, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The features, labels and offsets of section 5.2: an intercept, and N((1,0), I) or N((0,1), I) by label."""
    labels = np.tile(np.resize([1.0, -1.0], samples), n)
    features = np.random.default_rng(seed).standard_normal((n * samples, 3))
    features[:, 0] = 1
    features[:, 1:] += np.c_[labels > 0, labels < 0]
    return features, labels, samples * np.arange(n + 1)


def learn_penalty(n: int, sigma_theta: float) -> Loss:
    """h_i = (θ − 0.01·i)², with Gaussian gradient noise if sigma_theta > 0."""
    a, e = Array("a"), Array("e")
    targets = 0.01 * np.arange(1, n + 1)
    return Loss((theta - a) ** 2 + sigma_theta * e * theta, (theta,), random={e: NORMAL}, parameters={a: targets})


def quadratic(
    n: int,
    A: np.ndarray,
    B: np.ndarray,
    b: np.ndarray,
    C: np.ndarray,
    d: np.ndarray,
    sigma_x: float = 1,
    sigma_theta: float = 1,
    x0: ArrayLike = 0,
    theta0: ArrayLike = 0,
) -> Problem:
    """∇ₓf_i = A_i·x + B_i·θ − b_i and ∇h_i = C_i·θ − d_i. Each array starts with an axis of length 1 or n."""
    p, q = B.shape[1:]
    x, th, coupling = Array("x", p), Array("theta", q), Array("B", p, q)

    def loss(v: Array, hessian: np.ndarray, shift: np.ndarray, sigma: float, coupled: bool) -> Loss:
        H, c, e = Symmetric("H", v.width, v.width), Array("c", v.width), Array("e", v.width)
        expr = dot(v, Apply(v, H)) / 2 + dot(v, sigma / sp.sqrt(v.width).n() * e - c)
        parameters = {H: hessian, c: shift}
        if coupled:
            return Loss(expr + dot(v, Apply(th, coupling)), (v,), (th,), {e: NORMAL}, parameters | {coupling: B})
        return Loss(expr, (v,), (), {e: NORMAL}, parameters)

    return started("quadratic", n, loss(x, A, b, sigma_x, True), loss(th, C, d, sigma_theta, False), x0, theta0)


def hard(
    y: np.ndarray, sigma_x: float = 1, sigma_theta: float = 1, x0: ArrayLike = 0, theta0: ArrayLike = 0
) -> Problem:
    """f_i = (x + θ − y_i)²/2 and h_i = θ²/2, with Gaussian gradient noise.

    With y the network's slowest mode it attains the order of Theorem 4.2. With y = 0 it is the problem `coupled`.
    """
    x, shift, e = Array("x"), Array("y"), Array("e")
    f = Loss((x + theta - shift) ** 2 / 2 + sigma_x * e * x, (x,), (theta,), {e: NORMAL}, {shift: y})
    h = Loss(theta**2 / 2 + sigma_theta * e * theta, (theta,), random={e: NORMAL})
    return started("hard" if y.any() else "coupled", len(y), f, h, x0, theta0)


def coupled(n: int, sigma_x: float = 1, sigma_theta: float = 1, x0: ArrayLike = 0, theta0: ArrayLike = 0) -> Problem:
    """The smallest problem on which the leading constant of Theorem 4.1 fails."""
    return hard(np.zeros(n), sigma_x, sigma_theta, x0, theta0)


def started(name: str, n: int, f: Loss, h: Loss, x0: ArrayLike, theta0: ArrayLike) -> Problem:
    """The problem, with a start that is one number, one vector, or a row for each agent."""
    return Problem(name, f, h, np.full((n, f.size), x0, float), np.full((n, h.size), theta0, float))
