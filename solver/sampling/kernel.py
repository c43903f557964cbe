"""The compiled code that all problems share: mixing, measuring, and the loop of Algorithm 1.

It sees a tile as a matrix with a row for each agent, whose length is a multiple of NATIVE, and treats all its columns
alike. Arrays are passed by address; `tiles` owns them.
"""

from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from cdsa_bounds.solver.sampling.compilation import compiled
from cdsa_bounds.solver.sampling.vectors import (
    NATIVE,
    REAL,
    WORD,
    Value,
    add,
    fma,
    load,
    splat,
    spread,
    store,
    sub,
    word,
)

WIDE = 4 * NATIVE


class Sheet(NamedTuple):
    """A tile as this module sees it. Each field is a count or an address."""

    agents: int
    stride: int  # numbers in a row
    state: int
    stepped: int  # the rows after the gradient step, then any that other ranks send, then their sum
    total: int  # that last row, or 0 if the network does not average
    starts: int  # with `sources` and `weights`, the sparse matrix that takes `stepped` to `state`
    sources: int
    weights: int
    f: int  # the frames of the two losses
    h: int


AGENTS, STRIDE, STATE, STEPPED, TOTAL, STARTS, SOURCES, WEIGHTS, F, H = range(len(Sheet._fields))


@intrinsic
def _run(_: Any, frame: Any, size: Any, k: Any) -> Any:
    """Calls the generated function whose address opens `frame`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, codes: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [WORD.as_pointer(), REAL, WORD])
        frame = Value(builder, codes[0]).pointer(Value(builder, WORD(0)), WORD)
        builder.call(builder.inttoptr(builder.load(frame), kind.as_pointer()), [frame, *codes[1:]])
        return context.get_dummy_value()

    return types.none(types.int64, types.float64, types.int64), emit


@compiled("void(int64, float64, float64, int64)")
def descend(sheet: int, alpha: float, gamma: float, k: int) -> None:
    """stepped = state − (α·∇f, γ·∇h), and the sum of its rows if the network needs it."""
    _run(word(sheet, F), alpha, k)
    _run(word(sheet, H), gamma, k)
    agents, stride, stepped, total = word(sheet, AGENTS), word(sheet, STRIDE), word(sheet, STEPPED), word(sheet, TOTAL)
    if total:
        for column in range(stride // NATIVE):
            store(total, column * NATIVE, splat(0.0, NATIVE))
        for agent in range(agents):
            for column in range(stride // NATIVE):
                at = column * NATIVE
                store(total, at, add(load(total, at, NATIVE), load(stepped, agent * stride + at, NATIVE)))


@compiled("void(int64)")
def mix(sheet: int) -> None:
    """state = W·stepped."""
    stride, state, stepped = word(sheet, STRIDE), word(sheet, STATE), word(sheet, STEPPED)
    starts, sources, weights = word(sheet, STARTS), word(sheet, SOURCES), word(sheet, WEIGHTS)
    for agent in range(word(sheet, AGENTS)):
        first, last, column = word(starts, agent), word(starts, agent + 1), 0
        while column + WIDE <= stride:
            wide = splat(0.0, WIDE)
            for link in range(first, last):
                wide = fma(
                    spread(weights, link, WIDE), load(stepped, word(sources, link) * stride + column, WIDE), wide
                )
            store(state, agent * stride + column, wide)
            column += WIDE
        while column < stride:
            narrow = splat(0.0, NATIVE)
            for link in range(first, last):
                row = load(stepped, word(sources, link) * stride + column, NATIVE)
                narrow = fma(spread(weights, link, NATIVE), row, narrow)
            store(state, agent * stride + column, narrow)
            column += NATIVE


@compiled("void(int64, int64, int64, int64, float64, boolean)")
def deviations(sheet: int, origin: int, shift: int, out: int, scale: float, squared: bool) -> None:
    """Adds to the row `out` the sum over agents of scale·d, or of d² if `squared`, where d = state − origin − shift."""
    stride, state = word(sheet, STRIDE), word(sheet, STATE)
    for column in range(stride // NATIVE):
        at = column * NATIVE
        base, offset, total = load(origin, at, NATIVE), load(shift, at, NATIVE), splat(0.0, NATIVE)
        for agent in range(word(sheet, AGENTS)):
            d = sub(sub(load(state, agent * stride + at, NATIVE), base), offset)
            total = fma(d, d if squared else splat(scale, NATIVE), total)
        store(out, at, total)


@compiled("void(int64, int64, float64[::1], float64[::1], int64[::1], float64[:, :, ::1])")
def advance(sheet: int, start: int, alpha: Any, gamma: Any, stops: Any, moments: Any) -> None:
    """Runs from iteration `start` through `stops`, and fills three rows of `moments` at each, which start as zeros.

    They are the first agent's state, the agents' mean less that, and the sum of squared deviations from the mean.
    """
    k, stride = start, word(sheet, STRIDE)
    for index in range(len(stops)):
        while k < stops[index]:
            descend(sheet, alpha[k - start], gamma[k - start], k)
            mix(sheet)
            k += 1
        origin = numba.int64(moments.ctypes.data) + 24 * stride * index
        shift, spreads = origin + 8 * stride, origin + 16 * stride
        for column in range(stride // NATIVE):
            store(origin, column * NATIVE, load(word(sheet, STATE), column * NATIVE, NATIVE))
        deviations(sheet, origin, shift, shift, 1 / word(sheet, AGENTS), False)
        deviations(sheet, origin, shift, spreads, 1.0, True)
