"""A tile: some sample paths of some agents, laid out for the kernel and small enough to stay in the cache.

An agent's row holds x and then θ, each as (group, coordinate, lane), where a group is one vector of paths. If h has no
noise, all paths have the same θ, and the row holds it once.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cdsa_bounds.solver.problems.problem import Problem
from cdsa_bounds.solver.sampling import streams
from cdsa_bounds.solver.sampling.batches import State
from cdsa_bounds.solver.sampling.compilation import from_source
from cdsa_bounds.solver.sampling.generation import SIGNATURE, Frame, generate
from cdsa_bounds.solver.sampling.kernel import Sheet
from cdsa_bounds.solver.sampling.vectors import NATIVE

CACHE_LINE = 8  # doubles


def aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line and share none with another array."""
    size = math.prod(shape)
    space = np.zeros(size + 2 * CACHE_LINE)
    return space[-space.ctypes.data // 8 % CACHE_LINE :][:size].reshape(shape)


@dataclass(frozen=True)
class Layout:
    """`size` numbers for each of `paths` paths, from column `start` of a row, in groups of `width` paths."""

    start: int
    size: int
    paths: int
    width: int

    @property
    def groups(self) -> int:
        return -(-self.paths // self.width)

    @property
    def stop(self) -> int:
        return self.start + self.groups * self.size * self.width

    def _lanes(self, rows: np.ndarray) -> np.ndarray:
        """A view as (group, lane, row, coordinate)."""
        return (
            rows[:, self.start : self.stop].reshape(len(rows), self.groups, self.size, self.width).transpose(1, 3, 0, 2)
        )

    def write(self, rows: np.ndarray, values: np.ndarray) -> None:
        """Lanes to spare repeat the last path."""
        paths = np.minimum(np.arange(self.groups * self.width), self.paths - 1)
        self._lanes(rows)[...] = values[paths.reshape(self.groups, self.width)]

    def read(self, rows: np.ndarray) -> np.ndarray:
        """As (path, row, coordinate)."""
        return self._lanes(rows).reshape(self.groups * self.width, len(rows), self.size)[: self.paths]


class Model:
    """What the tiles of some agents share: the compiled losses, and the matrix that mixes their rows."""

    def __init__(self, problem: Problem, agents: range, mixing: sparse.csr_array, averages: bool, width: int) -> None:
        self.problem, self.agents, self.averages, self.width = problem, agents, averages, width
        self.theta_width = width if problem.h.is_noisy else 0
        self.programs = (
            generate(problem.f, agents, width, self.theta_width),
            generate(problem.h, agents, self.theta_width or 1, 0),
        )
        self.functions = [from_source(program.source, "descend", SIGNATURE) for program in self.programs]
        self.sources = mixing.shape[1]
        self.links = mixing.indptr.astype(np.int64), mixing.indices.astype(np.int64), mixing.data.astype(float)


class Tile:
    """The memory of a tile. `address` is what the kernel takes."""

    def __init__(self, model: Model, paths: range, seed: int, state: State | None) -> None:
        problem, agents = model.problem, model.agents
        self.model, self.paths = model, paths
        x = Layout(0, problem.f.size, len(paths), model.width)
        theta = Layout(x.stop, problem.h.size, len(paths) if model.theta_width else 1, model.theta_width or 1)
        stride = -(-theta.stop // NATIVE) * NATIVE
        self.rows, self.stepped = aligned(len(agents), stride), aligned(model.sources, stride)
        self.fields = {"x": (x, self.rows), "theta": (theta, self.rows)}
        self.scratch = aligned(max(program.scratch for program in model.programs))
        frames = []
        for index, (name, loss, layout) in enumerate([("f", problem.f, x), ("h", problem.h, theta)]):
            words = Layout(0, streams.WORDS * loss.is_noisy, layout.paths, layout.width)
            generators, program = aligned(len(agents), words.stop).view(np.uint64), model.programs[index]
            if loss.is_noisy:
                self.fields[f"{name}_streams"] = words, generators
                if state is None:
                    words.write(generators, streams.seeded(seed, index, paths, agents))
            arrays = self.rows[:, layout.start :], self.stepped[:, layout.start :], self.rows[:, theta.start :]
            arrays += generators, self.scratch, program.shared, program.own, program.table, program.offsets
            frames.append(Frame(model.functions[index].address, len(agents), layout.groups, stride, *_at(*arrays)))
        starts = {"x": problem.x0, "theta": problem.theta0}
        state = state or {
            name: np.broadcast_to(start[agents.start : agents.stop], (len(paths), len(agents), start.shape[1]))
            for name, start in starts.items()
        }
        for name, values in state.items():
            self.fields[name][0].write(self.fields[name][1], values)
        self.frames = np.array(frames, np.int64)
        total = self.stepped[-1].ctypes.data if model.averages else 0
        sheet = Sheet(len(agents), stride, *_at(self.rows, self.stepped), total, *_at(*model.links, *self.frames))
        self.sheet = np.array(sheet, np.int64)
        self.address = self.sheet.ctypes.data

    def state(self) -> State:
        return {name: self._for_all_paths(layout.read(rows)) for name, (layout, rows) in self.fields.items()}

    @np.errstate(all="ignore")
    def errors(self, moments: np.ndarray) -> np.ndarray:
        """U₁, V₁, U₂ and V₂ as (path, series, stop), from the moments that `kernel.advance` describes."""
        series = []
        for name, optimum in (("x", self.model.problem.x_star), ("theta", self.model.problem.theta_star)):
            origin, shift, spread = (self.fields[name][0].read(moments[:, row]) for row in range(3))
            for terms in ((origin - optimum + shift) ** 2, spread):
                series.append(self._for_all_paths(terms.cumsum(axis=-1)[..., -1]))  # `sum` rounds by the layout
        return np.stack(series, axis=1)

    def _for_all_paths(self, values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, (len(self.paths), *values.shape[1:]))


def _at(*arrays: np.ndarray) -> list[int]:
    return [array.ctypes.data for array in arrays]
