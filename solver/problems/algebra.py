"""Vector calculus on plain SymPy expressions.

A vector is one symbol, and arithmetic on it acts coordinate by coordinate, with scalars broadcast. Only `Total` and
the matrix products join coordinates. An expression therefore has the same length whatever the dimension.
"""

import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp

from cdsa_bounds.errors import InputError

SCALAR = 0  # the size of an expression that is not a vector


class Array(sp.Symbol):
    """A real scalar, vector or matrix, by the length of `shape`."""

    __slots__ = ("shape",)
    shape: tuple[int, ...]

    def __new__(cls, name: str, *shape: int) -> "Array":
        array = sp.Symbol.__xnew__(cls, name, real=True)
        array.shape = shape
        return array

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, *self.shape), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.shape)

    @property
    def width(self) -> int:
        """How many numbers it holds."""
        return math.prod(self.shape)


class Symmetric(Array):
    """A matrix that is its own transpose."""


class Linear(sp.Function):
    """A linear map of its first argument that joins coordinates."""

    is_real = True

    @classmethod
    def eval(cls, vector: sp.Expr, operand: sp.Expr) -> sp.Expr | None:
        if vector == 0:
            return vector
        factors = sp.Mul.make_args(vector)
        scale = sp.Mul(*(factor for factor in factors if size_of(factor) == SCALAR))
        return None if scale == 1 else scale * cls(sp.Mul(*filter(size_of, factors)), operand)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self.func(self.args[0].diff(symbol), self.args[1])


class Total(Linear):
    """Total(v, size): the sum of the `size` coordinates of v."""

    @classmethod
    def eval(cls, vector: sp.Expr, operand: sp.Expr) -> sp.Expr | None:
        return operand * vector if size_of(vector) == SCALAR else super().eval(vector, operand)


class Apply(Linear):
    """Apply(v, A): the product A·v."""


class ApplyTransposed(Linear):
    """ApplyTransposed(v, A): the product Aᵀ·v."""

    @classmethod
    def eval(cls, vector: sp.Expr, operand: sp.Expr) -> sp.Expr | None:
        return Apply(vector, operand) if isinstance(operand, Symmetric) else super().eval(vector, operand)


@lru_cache(maxsize=4096)
def size_of(expr: sp.Expr) -> int:
    """The number of coordinates of `expr`, or SCALAR."""
    if isinstance(expr, Array):
        if len(expr.shape) == 2:
            raise InputError(f"{expr} is a matrix, so it can only multiply a vector: write {expr} @ v")
        return expr.shape[0] if expr.shape else SCALAR
    if isinstance(expr, Linear):
        return SCALAR if isinstance(expr, Total) else expr.args[1].shape[isinstance(expr, ApplyTransposed)]
    sizes = sorted({size_of(arg) for arg in expr.args} - {SCALAR})
    if len(sizes) > 1:
        raise InputError(f"vectors of sizes {sizes[0]} and {sizes[1]} meet in {expr}; give them one size")
    return sizes[0] if sizes else SCALAR


def total(vector: sp.Expr) -> sp.Expr:
    return Total(vector, size_of(vector) or 1)


def dot(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    return total(left * right)


def gradient(scalar: sp.Expr, variable: Array) -> sp.Expr:
    """The gradient, by reverse accumulation. Where its coordinates are all equal it may come back as one scalar."""
    return _pull_back(sp.S.One, scalar, SCALAR, variable)


def _pull_back(weight: sp.Expr, expr: sp.Expr, size: int, variable: Array) -> sp.Expr:
    """The gradient of Σ weight·expr over `size` coordinates, with `weight` held fixed."""
    maps = sorted(expr.atoms(Linear), key=sp.default_sort_key)
    stand_ins = {node: Array(f"#{j}", *filter(None, [size_of(node)])) for j, node in enumerate(maps)}
    coordinatewise = expr.xreplace(stand_ins)

    def adjoint(symbol: Array) -> sp.Expr:
        partial = weight * coordinatewise.diff(symbol).xreplace({s: node for node, s in stand_ins.items()})
        return Total(partial, size) if size and not symbol.shape else partial

    result = adjoint(variable)
    for node, stand_in in stand_ins.items():
        if node.has(variable) and coordinatewise.has(stand_in):
            vector, operand = node.args
            if isinstance(node, Total):
                result += _pull_back(adjoint(stand_in), vector, int(operand), variable)
            else:
                transposed = (ApplyTransposed if isinstance(node, Apply) else Apply)(adjoint(stand_in), operand)
                result += _pull_back(transposed, vector, size_of(transposed), variable)
    return result


def directional(expr: sp.Expr, tangents: Mapping[Array, Array]) -> sp.Expr:
    """The derivative of `expr` as each variable moves along its tangent."""
    step = sp.Dummy(real=True)
    moved = expr.xreplace({variable: variable + step * tangent for variable, tangent in tangents.items()})
    return moved.diff(step).xreplace({step: sp.S.Zero})


def degree(expr: sp.Expr, symbols: Collection[sp.Symbol]) -> float:
    """An upper bound on the total degree of `expr` in `symbols`; infinite unless it is a polynomial in them."""
    if expr.free_symbols.isdisjoint(symbols):
        return 0
    if expr.is_Symbol:
        return 1
    if isinstance(expr, Linear):
        return degree(expr.args[0], symbols)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return int(expr.exp) * degree(expr.base, symbols)
    if expr.is_Add or expr.is_Mul:
        degrees = [degree(arg, symbols) for arg in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    return math.inf
