"""A hash of what a case computes. Stored results are found by it, so what goes into it must never change.

Names, labels and the order in which SymPy keeps a sum play no part. Numbers count to 12 digits, so that a library
which rounds a last bit differently does not orphan a stored run.
"""

import hashlib
from collections.abc import Mapping
from functools import cache

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from cdsa_bounds.solver.case import Case
from cdsa_bounds.solver.problems.loss import Loss

DROPPED_BITS = 12


def fingerprint(case: Case) -> str:
    """32 hexadecimal digits that stand for the losses, their data, the start, W and the step sizes."""
    problem, local = case.problem, case.network.local.copy()
    local.sum_duplicates()
    local.eliminate_zeros()
    numbers = problem.x0, problem.theta0, local.indptr, local.indices, local.data, case.network.averaging
    sizes = (_formula(sp.sympify(size), {}) for size in (case.schedule.alpha, case.schedule.gamma))
    return _hash(_loss(problem.f), _loss(problem.h), *map(_numbers, numbers), *sizes)


def _hash(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()[:32]


def _numbers(values: ArrayLike) -> str:
    bits = np.array(np.add(values, 0.0), "<f8", order="C", ndmin=1).view("<u8")  # adding 0.0 turns −0 into 0
    bits += 1 << DROPPED_BITS - 1
    bits >>= DROPPED_BITS
    return _hash(*bits.shape, hashlib.sha256(bits.data).hexdigest())


def _loss(loss: Loss) -> str:
    columns = loss.data.columns if loss.data else {}
    roles = {symbol: _hash("parameter", _numbers(values)) for symbol, values in loss.parameters.items()}
    roles |= {symbol: _hash("column", _numbers(values)) for symbol, values in columns.items()}
    roles |= {block: _hash("argument", j, *block.shape) for j, block in enumerate(loss.arguments)}
    for j, (symbol, law) in enumerate(loss.random.items()):
        roles[symbol] = _hash("random", j, *symbol.shape, law.source, _formula(law.transform, {}))
    offsets = _numbers(loss.data.offsets) if loss.data else ""
    return _hash(_formula(loss.expr, roles), *(roles[block] for block in loss.variables), offsets, loss.batch)


def _formula(expr: sp.Basic, roles: Mapping[sp.Symbol, str]) -> str:
    """A symbol without a role is the formula's only one: k in a step size, or the draw in a law."""

    @cache
    def node(part: sp.Basic) -> str:
        if part.is_Symbol:
            return roles.get(part, "symbol")
        if part.is_Atom and part.is_number:
            return _numbers(float(part))
        inner = [node(argument) for argument in part.args]
        is_unordered = isinstance(part, sp.Add | sp.Mul | sp.Min | sp.Max | sp.And | sp.Or)
        return _hash(type(part).__name__, *(sorted(inner) if is_unordered else inner))

    return node(expr)
