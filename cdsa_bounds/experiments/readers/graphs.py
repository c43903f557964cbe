"""Networks from edge lists, weight matrices and NetworkX graphs."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdsa_bounds.errors import InputError
from cdsa_bounds.experiments.readers.tables import Row, Table, fold, frame_table, is_number, read_table, usual_width
from cdsa_bounds.solver.networks import Network, Weights, from_links, from_matrix

END_NAMES = (
    ("source", "target"), ("from", "to"), ("src", "dst"), ("source", "destination"), ("node1", "node2"),
    ("node 1", "node 2"), ("agent1", "agent2"), ("agent 1", "agent 2"), ("tail", "head"),
)  # fmt: skip


def edge_network(edges: Any, weights: Weights) -> Network:
    """From a file, a DataFrame or a list of pairs. Agents are numbered in the order of their sorted names."""
    key = "network.edges"
    if isinstance(edges, Path):
        table = read_table(edges, key, _edge_start)
    elif isinstance(edges, list) and edges and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in edges):
        table = frame_table(pd.DataFrame(edges, columns=END_NAMES[0]), key)
    else:
        raise InputError(f"{key}: give the name of a file, or a list of pairs such as [[1, 2], [2, 3]]")
    ends = _end_columns(table)
    labels = [table.labels(end) for end in ends]
    if any(column.dtype == object for column in labels):
        labels = [np.array([_label(value) for value in column]) for column in labels]
    names, links = np.unique(np.column_stack(labels), return_inverse=True)
    texts = pd.Series([_label(name) for name in names])
    plain = texts.str.normalize("NFKC").str.casefold().str.strip(".,;")
    if (clash := plain[plain.duplicated()]).size:
        same = " and ".join(texts[plain == clash.iloc[0]])
        raise InputError(f"{table.source}: {same} differ only in letter case or spelling; write each agent one way")
    rank = texts.str.casefold().argsort().argsort().to_numpy() if labels[0].dtype != float else np.arange(len(names))
    with _named(table.source):
        return from_links("edges", list(texts.iloc[rank.argsort()]), rank[links.reshape(-1, 2)], weights)


def edge_list(graph: Any) -> list[list[Any]]:
    """A NetworkX graph as pairs. A loop at each node keeps the isolated ones, which must be refused."""
    if graph.is_directed():
        raise InputError("network.edges: the graph is directed; use graph.to_undirected(), or give `matrix`")
    name = {node: node if isinstance(node, int) else str(node) for node in graph}
    return [[name[a], name[b]] for a, b in [*graph.edges(), *((node, node) for node in graph if not graph[node])]]


def matrix_network(matrix: Any) -> Network:
    source = "network.matrix"
    if isinstance(matrix, Path):
        table = read_table(matrix, source, _matrix_start)
        source, names, rows = table.source, table.names, table.row_names
        if len(names) == len(table.cells) + 1 and _are_labels([_label(v) for v in table.labels(names[0])]):
            rows, names = table.cells[names[0]], names[1:]
        if rows is not None and sorted(ordered := [_label(row).strip() for row in rows]) == sorted(names):
            names = ordered  # an agent's row and its column may stand at different places
        matrix = np.column_stack([table.numbers(name) for name in names])
    try:
        weights = np.array(matrix, float)
    except (TypeError, ValueError):
        raise InputError(f"{source}: give the name of a file, or rows of numbers that all have one length") from None
    with _named(source):
        return from_matrix(weights)


@contextmanager
def _named(source: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _label(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _full_rows(rows: Sequence[Row]) -> list[int]:
    width = usual_width(rows)
    return [j for j, row in enumerate(rows) if len(row) >= width and not re.match(r"#(\s|$|#)", row[0])] or [0]


def _edge_start(rows: Sequence[Row]) -> tuple[int, bool]:
    """A row of words is a header only if they are the usual ones, or if the agents are numbers."""
    full = _full_rows(rows)
    for j in full:
        if any(set(pair) <= set(map(fold, rows[j])) for pair in END_NAMES):
            return j, True
    words = [j for j in full if not any(map(is_number, rows[j][:2])) or not rows[j][0]]
    if 0 < len(words) < len(full) and words == full[: len(words)]:
        numbered = all(is_number(cell) for j in full[len(words) :] for cell in rows[j][:2])
        if numbered or not rows[words[-1]][0]:
            return words[-1], True
    return full[0], False


def _end_columns(table: Table) -> list[str]:
    named = ([table.find(end) for end in pair] for pair in END_NAMES)
    ends = next(([a, b] for a, b in named if a and b), table.names[:2])
    if len(ends) < 2:
        raise InputError(f"{table.source}: an edge list needs two columns, such as source,target")
    has_roles = any(table.find(pair[0]) in ends for pair in END_NAMES)
    for extra in (name for name in table.names if name not in ends and table.cells[name].nunique() > 1):
        if not has_roles or "weight" in fold(extra):
            raise InputError(
                f"{table.source}: column {extra!r} is not one end of an edge, and edge weights are not read. "
                "Keep only the two ends, or give the weights as `matrix`"
            )
    return ends


def _are_labels(cells: Sequence[str]) -> bool:
    """Whether these number or name the agents, which no row of a stochastic matrix does beyond (0, 1)."""
    counts = [[str(j + first) for j in range(len(cells))] for first in (0, 1)]
    return list(cells) in counts or not any(map(is_number, cells))


def _matrix_start(rows: Sequence[Row]) -> tuple[int, bool]:
    full = _full_rows(rows)
    while len(full) > 1 and not any(map(is_number, rows[full[0]] + rows[full[1]])):
        full.pop(0)
    first = rows[full[0]]
    if not first[0]:
        return full[0], _are_labels(first[1:])
    return full[0], _are_labels(first) and not len(full) == len(first) <= 2
