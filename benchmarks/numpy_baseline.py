"""The paper's ridge and logistic runs in NumPy, vectorised over agents and paths, with θ kept once for each agent."""

import numpy as np


def mixer(network):
    """The quickest of a mean, a dense product and a sparse one."""
    if network.averaging == 1:
        return lambda rows: np.broadcast_to(rows.mean(axis=0), rows.shape)
    W = network.local.toarray() if network.n <= 30 or network.local.nnz > 0.03 * network.n**2 else network.local
    return lambda rows: W @ rows


def run(case, marks, paths):
    """The MSE at `marks`, for a case whose problem is the built-in ridge or logistic one."""
    problem, n, rng, mix = case.problem, case.network.n, np.random.default_rng(0), mixer(case.network)
    p, data = problem.f.size, problem.f.data
    paths_last = paths > p and not data  # the longer axis goes innermost
    axes, shape = ("icp", (n, p, paths)) if paths_last else ("ipc", (n, paths, p))
    coordinates = axes.index("c")

    def along_coordinates(vector):
        return np.expand_dims(vector, (0, 3 - coordinates))

    def dot(left, right):
        return np.expand_dims(np.einsum(f"{axes},{axes}->ip", left, right), coordinates)

    if data:
        (table,) = data.columns.values()
        first, count = data.offsets[:-1, None], data.offsets[1]

        def gradient(x, theta):
            z = table.take(first + rng.integers(count, size=(n, paths)), axis=0)
            return theta / n * x - z / (1 + np.exp(dot(z, x)))
    else:
        (truth,) = (along_coordinates(values[0]) for values in problem.f.parameters.values())

        def gradient(x, theta):
            u = rng.random(shape)
            u -= 0.5
            residual = dot(u, x - truth)
            u *= 2 * residual - 0.2 * rng.standard_normal(residual.shape)
            u += 2 * theta * x
            return u

    x, theta, targets = np.zeros(shape), problem.theta0, 0.01 * np.arange(1, n + 1)[:, None]
    alpha, gamma = case.schedule.sizes(np.arange(marks[-1]))
    mse = []
    for start, stop in zip([0, *marks], marks, strict=False):
        for k in range(start, stop):
            step = gradient(x, theta[..., None])
            step *= -alpha[k]
            step += x
            x = mix(step.reshape(n, -1)).reshape(shape)
            theta = mix(theta - 2 * gamma[k] * (theta - targets))
        mse.append(((x - along_coordinates(problem.x_star)) ** 2).sum() / (n * paths))
    return np.array(mse)
