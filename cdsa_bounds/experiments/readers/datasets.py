"""Rows of data, dealt to the agents."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from cdsa_bounds.errors import InputError
from cdsa_bounds.experiments.problem_sections import MAX_DIMENSION, Regression, Sampled
from cdsa_bounds.experiments.readers.tables import Table, frame_table, read_table, under_header


@dataclass(frozen=True, eq=False)
class Dataset:
    section: Sampled
    known: tuple[str, ...]  # names by which the header is found

    @cached_property
    def table(self) -> Table:
        data = self.section.data
        if isinstance(data, pd.DataFrame):
            return frame_table(data, "problem.data")
        if not isinstance(data, Path):
            raise InputError('problem.data: give the name of a file, such as "data.csv", or from Python a DataFrame')
        return read_table(data, "problem.data", under_header(*self.known))

    def columns(self, names: list[str], standardize: bool = False) -> np.ndarray:
        """(rows, len(names)), scaled to mean 0 and variance 1 if asked. A constant column, an intercept, stays."""
        if not 0 < len(names) <= MAX_DIMENSION:
            raise InputError(f"{self.table.source}: {len(names)} feature columns; give 1 to {MAX_DIMENSION:,}")
        values = np.column_stack([self.table.numbers(self.table.require(name)) for name in names])
        if standardize:
            varies = np.ptp(values, axis=0) > 0
            values -= np.where(varies, values.mean(axis=0), 0)
            values /= np.where(varies, values.std(axis=0), 1)
        return values

    def features(self, section: Regression, target: str) -> np.ndarray:
        others = {self.table.require(name) for name in (target, section.agent_column) if name}
        names = section.features or [name for name in self.table.names if name not in others]
        if self.table.require(target) in map(self.table.require, names):
            raise InputError(f"problem.features: {target!r} is the target; leave it out")
        return self.columns(names, section.standardize)

    def signs(self, target: str, positive: str | None) -> np.ndarray:
        """Two labels as ±1. The positive one is the larger, or the later in the alphabet, unless it is named."""
        name = self.table.require(target)
        labels = self.table.labels(name)
        if labels.dtype == object:
            labels = pd.Series(labels).str.casefold().to_numpy()
        kinds = pd.Series(labels).value_counts().index
        if len(kinds) < 2:
            raise InputError(f"{self.table.source}: column {name!r} has only one label; it needs two")
        self.table.refuse(name, ~np.isin(labels, kinds[:2]), f"labels must be {kinds[0]} or {kinds[1]}")
        spelled = {(kind if isinstance(kind, str) else f"{kind:g}"): kind for kind in kinds}
        if positive is not None and positive.casefold() not in spelled:
            raise InputError(f"problem.positive: no label is {positive!r}; choose from: {', '.join(spelled)}")
        return np.where(labels == (max(kinds) if positive is None else spelled[positive.casefold()]), 1.0, -1.0)

    def deal(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows in the order of their agents, and the offsets at which each agent's begin."""
        section, rows = self.section, len(self.table.cells)
        if section.agent_column and section.sort_by:
            raise InputError("problem.sort_by: `agent_column` already deals the rows; remove one of them")
        if rows < n:
            raise InputError(f"network.n: {self.table.source} has {rows} rows for {n} agents; use at most {rows}")
        if section.agent_column:
            owners = self._ranks(section.agent_column)
            if owners.max() + 1 != n:
                raise InputError(
                    f"problem.agent_column: it names {owners.max() + 1} agents and the network has {n}; make them agree"
                )
        elif section.sort_by:
            owners = np.empty(rows, int)
            owners[np.argsort(self._ranks(section.sort_by), kind="stable")] = np.arange(rows) * n // rows
        else:
            owners = np.arange(rows) % n
        return np.argsort(owners, kind="stable"), np.r_[0, np.cumsum(np.bincount(owners))]

    def _ranks(self, column: str) -> np.ndarray:
        labels = pd.Series(self.table.labels(self.table.require(column)))
        return pd.factorize(labels if labels.dtype == float else labels.str.casefold(), sort=True)[0]
