"""Writing SymPy expressions as Numba source over SIMD vectors of paths.

The source holds only an expression's shape. Users' names never enter it, and numbers are read from memory, so one
compiled function serves a whole sweep. Vectors become loops, so its length does not grow with the dimension.
"""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import count
from typing import NamedTuple

import sympy as sp

from cdsa_bounds.solver.problems.algebra import SCALAR, Apply, Array, Linear, Total, size_of
from cdsa_bounds.solver.problems.functions import Relu, Sigmoid, Softplus, Step, evaluate

FUNCTIONS = {
    **{sp.exp: "exp", sp.log: "log", sp.sin: "sin", sp.cos: "cos", sp.Pow: "power"},
    **{Step: "step", Relu: "relu", Sigmoid: "sigmoid", Softplus: "softplus"},
}
ACCUMULATORS = 8  # rows of a matrix product that are summed side by side
LARGEST_MULTIPLIED_POWER = 64


class Place(NamedTuple):
    """Where an array's numbers are: a vector of them for the paths, or one for all."""

    address: str
    start: str  # a variable, or "" for none
    offset: int
    width: int  # 0 if all paths share them

    def position(self, index: int | str) -> str:
        """As short as possible, since Numba's time goes with the number of operators."""
        step = self.width or 1
        terms = [self.offset + index * step] if isinstance(index, int) else [self.offset, f"({index}) * {step}"]
        return " + ".join(str(term) for term in [self.start, *terms] if term) or "0"

    def read(self, index: int | str) -> str:
        return f"{'load' if self.width else 'spread'}({self.address}, {self.position(index)}, W)"

    def write(self, index: int | str, value: str) -> str:
        return f"store({self.address}, {self.position(index)}, {value})"


class Writer:
    """Lines of a function's body, with each common part once. Inside a loop, a vector stands for its j-th entry.

    They may use the names `W` (the width), `constants` and `scratch` (addresses), which the caller must define.
    """

    def __init__(self, width: int) -> None:
        self.width = width
        self.lines: list[str] = []
        self.constants: list[float] = []
        self.scratch = 0  # doubles reserved so far
        self.places: dict[sp.Expr, Place] = {}
        self.known: ChainMap[sp.Expr, str] = ChainMap()  # variables in scope, with a map for each open block
        self.names = (f"t{number}" for number in count())

    def line(self, text: str) -> None:
        self.lines.append("    " * len(self.known.maps) + text)

    def assign(self, text: str) -> str:
        name = next(self.names)
        self.line(f"{name} = {text}")
        return name

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.line(f"{opening}:")
        self.known = self.known.new_child()
        yield
        self.known = self.known.parents

    @contextmanager
    def each(self, expr: sp.Expr, size: int) -> Iterator[int | str]:
        """Opens a loop over `size` coordinates, in which `expr` can be written, and gives its index."""
        self.hoist(expr, set())
        if size == 1:
            yield 0
        else:
            with self.block(f"for j in range({size})"):
                yield "j"

    def hoist(self, expr: sp.Expr, seen: set[sp.Expr]) -> None:
        """Computes the parts of `expr` that are scalars or matrix products, ahead of a loop."""
        if expr in seen or not expr.free_symbols:
            return
        seen.add(expr)
        if size_of(expr) == SCALAR:
            self.value(expr)
        elif not isinstance(expr, Linear):
            for part in _operands(expr):
                self.hoist(part, seen)
        elif expr not in self.places:
            self.multiply(expr)

    def place(self, symbols: Iterable[Array], first: Place) -> None:
        """Notes that the symbols lie end to end from `first`."""
        offset = first.offset
        for symbol in symbols:
            self.places[symbol] = first._replace(offset=offset)
            offset += symbol.width * (first.width or 1)

    def reserve(self, size: int) -> Place:
        start, self.scratch = self.scratch, self.scratch + size * self.width
        return Place("scratch", "", start, self.width)

    def multiply(self, product: Linear) -> None:
        vector, matrix = product.args
        rows, columns = matrix.shape if isinstance(product, Apply) else matrix.shape[::-1]
        entry = f"(i + {{}}) * {columns} + j" if isinstance(product, Apply) else f"j * {rows} + i + {{}}"
        operand, result = self.reserve(columns), self.reserve(rows)
        with self.each(vector, columns) as j:
            self.line(operand.write(j, self.value(vector)))
        whole = rows - rows % ACCUMULATORS
        for start, stop, band in ((0, whole, ACCUMULATORS), (whole, rows, rows - whole)):
            if start < stop:
                with self.block(f"for i in range({start}, {stop}, {band})"):
                    sums = [self.assign("splat(0.0, W)") for _ in range(band)]
                    with self.block(f"for j in range({columns})"):
                        value = self.assign(operand.read("j"))
                        for row, name in enumerate(sums):
                            self.line(f"{name} = fma({self.places[matrix].read(entry.format(row))}, {value}, {name})")
                    for row, name in enumerate(sums):
                        self.line(result.write(f"i + {row}", name))
        self.places[product] = result

    def value(self, expr: sp.Expr) -> str:
        if not expr.free_symbols:
            self.constants.append(float(evaluate([expr], {})[0]))
            return f"spread(constants, {len(self.constants) - 1}, W)"
        if expr not in self.known:
            self.known[expr] = self.assign(self.formula(expr))
        return self.known[expr]

    def formula(self, expr: sp.Expr) -> str:
        if expr in self.places:
            return self.places[expr].read("j" if size_of(expr) > 1 else 0)
        if isinstance(expr, Total):
            total = self.assign("splat(-0.0, W)")
            with self.each(expr.args[0], int(expr.args[1])):
                self.line(f"{total} = {self.plus(total, expr.args[0])}")
            return total
        if expr.is_Add:
            first, *others = sorted(_operands(expr), key=lambda term: term.is_Mul)
            return reduce(self.plus, others, self.value(first))
        if expr.is_Mul:
            return "mul({}, {})".format(*self.factors(expr))
        if expr.is_Pow and expr.exp.is_Number:
            exponent = float(expr.exp)
            if (2 * exponent).is_integer() and 0 < abs(exponent) <= LARGEST_MULTIPLIED_POWER:
                return self.raised(self.value(expr.base), exponent)
        return f"{FUNCTIONS[expr.func]}({', '.join(map(self.value, expr.args))})"

    def plus(self, total: str, term: sp.Expr) -> str:
        if term.is_Mul and len(term.args) == 2 and term.args[0] == -1:
            return self.assign(f"sub({total}, {self.value(term.args[1])})")
        if term.is_Mul:
            return self.assign("fma({}, {}, {})".format(*self.factors(term), total))
        return self.assign(f"add({total}, {self.value(term)})")

    def factors(self, product: sp.Expr) -> tuple[str, str]:
        *others, last = map(self.value, _operands(product))
        return reduce(lambda left, right: self.assign(f"mul({left}, {right})"), others), last

    def raised(self, base: str, exponent: float) -> str:
        """A whole or half-whole power, by repeated squaring."""
        if exponent < 0:
            return f"div(splat(1.0, W), {self.raised(base, -exponent)})"
        if exponent <= 1:
            return base if exponent == 1 else f"sqrt({base})"
        if rest := exponent % 1 or exponent % 2:
            return f"mul({self.raised(base, rest)}, {self.raised(base, exponent - rest)})"
        return self.raised(self.assign(f"mul({base}, {base})"), exponent / 2)


def _operands(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """The arguments. Those scalars that a vector sum or product holds come as one, to be computed outside its loop."""
    scalars = [part for part in expr.args if size_of(part) == SCALAR]
    if not (expr.is_Add or expr.is_Mul) or not 1 < len(scalars) < len(expr.args):
        return expr.args
    return expr.func(*scalars, evaluate=False), *filter(size_of, expr.args)
