"""From a loss's SymPy gradient to the Numba source of one stochastic gradient step for a tile of paths.

The source holds only the shape of the gradient. Users' names never enter it, and numbers are read from memory, so
one compiled function serves a whole sweep. Vectors become loops, so its length does not grow with the dimension.
"""

from collections import ChainMap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import NamedTuple

import numpy as np
import sympy as sp

from cdsa_bounds.solver.problems.algebra import SCALAR, Apply, Array, Linear, Total, size_of
from cdsa_bounds.solver.problems.functions import Relu, Sigmoid, Softplus, Step
from cdsa_bounds.solver.problems.laws import DRAW, Law
from cdsa_bounds.solver.problems.loss import Loss
from cdsa_bounds.solver.sampling.streams import FETCHED, WORDS

FUNCTIONS = {
    **{sp.exp: "exp", sp.log: "log", sp.sin: "sin", sp.cos: "cos", sp.Pow: "power"},
    **{Step: "step", Relu: "relu", Sigmoid: "sigmoid", Softplus: "softplus"},
}
SIGNATURE = "void(int64, int64, float64, int64)"
HEADER = """\
from cdsa_bounds.solver.sampling.elementary import cos, exp, log, power, relu, sigmoid, sin, softplus, sqrt, step
from cdsa_bounds.solver.sampling.streams import box_muller, fetch, uniform
from cdsa_bounds.solver.sampling.vectors import add, div, fma, load, mul, splat, spread, store, word

W = {width}


def descend(frame, work, size, k):"""
DRAW_UNIFORM = "s0, s1, s2, s3, {} = uniform(s0, s1, s2, s3)"
ACCUMULATORS = 8  # rows of a matrix product that are summed side by side
LARGEST_MULTIPLIED_POWER = 64


class Frame(NamedTuple):
    """What `descend` works on: its own address, five numbers, and the addresses of arrays."""

    function: int
    agents: int
    groups: int  # vectors of paths
    stride: int  # numbers in an agent's row
    stepped_offset: int  # in bytes from the start of the working space: where the variables go after the step
    scratch_offset: int
    state: int  # this loss's variables, in the first agent's row
    context: int  # θ, in the first agent's row
    streams: int
    shared: int
    own: int
    table: int
    offsets: int


@dataclass(frozen=True, eq=False)
class Program:
    """The source of `descend`, and the numbers that it reads."""

    source: str
    scratch: int  # doubles of working space
    shared: np.ndarray  # the parameters that all agents share, then the gradient's constants
    own: np.ndarray  # a row of parameters for each agent
    table: np.ndarray  # the data rows, end to end
    offsets: np.ndarray  # where each agent's rows start


def generate(loss: Loss, agents: range, width: int, context_width: int) -> Program:
    """The step on vectors of `width` paths. A `context_width` of 0 means that all paths have one θ."""
    writer = Writer(width)
    used = set().union(*(block.free_symbols for block in loss.gradient))
    parameters = {symbol: values.reshape(len(values), -1) for symbol, values in loss.parameters.items()}
    shared = {symbol: values[0] for symbol, values in parameters.items() if len(values) == 1}
    own = {symbol: values[agents.start : agents.stop] for symbol, values in parameters.items() if len(values) > 1}
    columns = {symbol: values for symbol, values in (loss.data.columns if loss.data else {}).items() if symbol in used}
    laws = {symbol: law for symbol, law in loss.random.items() if symbol in used}
    normals = loss.batch * sum(symbol.width for symbol, law in laws.items() if law.source == "normal")
    words = range(WORDS if normals else WORDS - 1 if loss.is_noisy else 0)

    writer.numbers.extend(shared.values())
    writer.place(shared, "shared", "0", per_path=False)
    writer.place(own, "own", f"agent * {sum(symbol.width for symbol in own)}", per_path=False)
    writer.place(loss.variables, "state", "at", per_path=True)
    context_stride = sum(block.width for block in loss.context) * context_width
    writer.place(loss.context, "context", f"agent * stride + group * {context_stride}", per_path=context_width > 0)

    for index, name in enumerate(Frame._fields[1:], 1):
        writer.line(f"{name} = word(frame, {index})")
    writer.line("stepped, scratch = work + stepped_offset, work + scratch_offset")
    writer.line(f"rate = splat(-size / {loss.batch}, W)")
    with writer.block("for agent in range(agents)"), writer.block("for group in range(groups)"):
        writer.line(f"at = agent * stride + group * {loss.size * width}")
        writer.line(f"stream = (agent * groups + group) * {WORDS * width}")
        for word in words:
            writer.line(f"s{word} = load(streams, stream + {word * width}, W)")
        writer.line(f"has_spare = k & {normals % 2} == 1")
        writer.line("before = state")
        with writer.block(f"for sample in range({loss.batch})"):
            writer.draw_row(list(columns))
            for symbol, law in laws.items():
                writer.draw(symbol, law)
            writer.descend(loss)
            writer.line("before = stepped")
        for word in words:
            writer.line(f"store(streams, stream + {word * width}, s{word})")

    offsets = loss.data.offsets[agents.start : agents.stop + 1] if loss.data else np.zeros(1, int)
    rows = _joined(values[offsets[0] : offsets[-1]] for values in columns.values())
    return Program(
        "\n".join(writer.lines) + "\n",
        writer.scratch,
        _joined(writer.numbers),
        _joined(own.values()),
        np.r_[rows.ravel(), np.zeros(FETCHED)],  # `fetch` may read past the last row
        (offsets - offsets[0]).astype(np.int64),
    )


def _joined(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(np.concatenate(list(arrays) or [[]], axis=-1), float)


class Place(NamedTuple):
    """Where an array's numbers are: one for each path, or one for all."""

    address: str
    start: str
    per_path: bool

    def read(self, index: object) -> str:
        if self.per_path:
            return f"load({self.address}, {self.start} + ({index}) * W, W)"
        return f"spread({self.address}, {self.start} + {index}, W)"

    def write(self, index: object, value: str) -> str:
        return f"store({self.address}, {self.start} + ({index}) * W, {value})"


class Writer:
    """Writes expressions as lines of source, each common part once. Inside a loop, a vector stands for its j-th entry."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.lines = [HEADER.format(width=width)]
        self.numbers: list[np.ndarray] = []
        self.scratch = 0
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
    def each(self, expr: sp.Expr, size: int) -> Iterator[str]:
        """Opens a loop over `size` coordinates, and gives the value of `expr` at the j-th."""
        self.hoist(expr, set())
        with self.block(f"for j in range({size})"):
            yield self.value(expr)

    def hoist(self, expr: sp.Expr, seen: set[sp.Expr]) -> None:
        """Computes the parts of `expr` that are scalars or matrix products, ahead of a loop."""
        if expr in seen or expr.is_number:
            return
        seen.add(expr)
        if size_of(expr) == SCALAR:
            self.value(expr)
        elif not isinstance(expr, Linear):
            for part in expr.args:
                self.hoist(part, seen)
        elif expr not in self.places:
            self.multiply(expr)

    def place(self, symbols: Iterable[Array], address: str, start: str, per_path: bool) -> None:
        """Notes that the symbols lie end to end from `start`."""
        offset = 0
        for symbol in symbols:
            self.places[symbol] = Place(address, f"{start} + {offset}", per_path)
            offset += symbol.width * (self.width if per_path else 1)

    def reserve(self, size: int) -> Place:
        start, self.scratch = self.scratch, self.scratch + size * self.width
        return Place("scratch", str(start), per_path=True)

    def draw(self, symbol: Array, law: Law) -> None:
        self.places[symbol] = self.reserve(symbol.width)
        with self.block(f"for j in range({symbol.width})"):
            if law.source == "uniform":
                self.line(DRAW_UNIFORM.format("draw"))
            else:
                with self.block("if has_spare"):
                    self.line("draw = s4")
                with self.block("else"):
                    self.line(DRAW_UNIFORM.format("u"))
                    self.line(DRAW_UNIFORM.format("v"))
                    self.line("draw, s4 = box_muller(u, v)")
                self.line("has_spare = not has_spare")
            self.known[DRAW] = "draw"
            self.line(self.places[symbol].write("j", self.value(law.transform)))

    def draw_row(self, columns: list[Array]) -> None:
        if not columns:
            return
        size = sum(column.width for column in columns)
        row = self.reserve(size + FETCHED)
        self.place(columns, row.address, row.start, per_path=True)
        self.line(DRAW_UNIFORM.format("u"))
        self.line("row = mul(u, splat(float(word(offsets, agent + 1) - word(offsets, agent)), W))")
        self.line(f"first = word(offsets, agent) * {size}")
        with self.block(f"for j in range({-(-size // FETCHED)})"):
            self.line(f"entries = fetch(table, first + j * {FETCHED}, {size}, row)")
            for entry in range(min(size, FETCHED)):
                self.line(row.write(f"j * {FETCHED} + {entry}", f"entries[{entry}]"))

    def descend(self, loss: Loss) -> None:
        for block, gradient in zip(loss.variables, loss.gradient, strict=True):
            place = self.places[block]
            with self.each(gradient, block.width) as slope:
                moved = f"fma(rate, {slope}, {place._replace(address='before').read('j')})"
                self.line(place._replace(address="stepped").write("j", moved))

    def multiply(self, product: Linear) -> None:
        vector, matrix = product.args
        rows, columns = matrix.shape if isinstance(product, Apply) else matrix.shape[::-1]
        entry = f"(i + {{}}) * {columns} + j" if isinstance(product, Apply) else f"j * {rows} + i + {{}}"
        operand, result = self.reserve(columns), self.reserve(rows)
        with self.each(vector, columns) as value:
            self.line(operand.write("j", value))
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
        if expr.is_number:
            self.numbers.append(np.array([float(expr)]))
            return f"spread(shared, {sum(map(len, self.numbers)) - 1}, W)"
        if expr not in self.known:
            self.known[expr] = self.assign(self.formula(expr))
        return self.known[expr]

    def formula(self, expr: sp.Expr) -> str:
        if expr in self.places:
            return self.places[expr].read("j" if size_of(expr) else 0)
        if isinstance(expr, Total):
            total = self.assign("splat(-0.0, W)")
            with self.each(expr.args[0], int(expr.args[1])) as term:
                self.line(f"{total} = add({total}, {term})")
            return total
        if expr.is_Add:
            first, *others = sorted(expr.args, key=lambda term: term.is_Mul)
            return reduce(self.plus, others, self.value(first))
        if expr.is_Mul:
            return "mul({}, {})".format(*self.factors(expr))
        if expr.is_Pow and expr.exp.is_number:
            exponent = float(expr.exp)
            if (2 * exponent).is_integer() and 0 < abs(exponent) <= LARGEST_MULTIPLIED_POWER:
                return self.raised(self.value(expr.base), exponent)
        return f"{FUNCTIONS[expr.func]}({', '.join(map(self.value, expr.args))})"

    def plus(self, total: str, term: sp.Expr) -> str:
        if term.is_Mul:
            return self.assign("fma({}, {}, {})".format(*self.factors(term), total))
        return self.assign(f"add({total}, {self.value(term)})")

    def factors(self, product: sp.Expr) -> tuple[str, str]:
        """A product as two factors. Scalars are multiplied first, so that the compiler can lift them out of a loop."""
        *others, last = map(self.value, sorted(product.args, key=size_of))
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
