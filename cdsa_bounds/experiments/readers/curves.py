"""Error curves from the user's own code, or from a stored curves.csv."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cdsa_bounds.errors import InputError
from cdsa_bounds.experiments.readers.tables import Table, frame_table, read_table, under_header
from cdsa_bounds.solver.curves import SERIES, Curves

KEY = "curves"
ERROR_NAMES = ("se", "sem", "stderr", "standard error")
PATH_NAMES = ("path", "run", "seed", "trial")


@dataclass(frozen=True)
class LabelledCurves:
    labels: Mapping[str, Any]  # whichever of topology, n and beta the table gives
    curves: Curves


def read_curves(source: Any) -> list[LabelledCurves]:
    """From a file or a DataFrame with columns k and mse, or from arrays: `{"k": k, "mse": (paths, len(k))}`.

    A Series is the MSE by k. A bare array is the MSE at k = 0, 1, 2, …, with a row for each path.
    """
    if isinstance(source, pd.Series):
        source = (source if any(source.index.names) else source.rename_axis("k")).to_frame("mse")
    if isinstance(source, str | Path):
        table = read_table(Path(source), KEY, under_header("k", "mse"))
    else:
        table = frame_table(source if isinstance(source, pd.DataFrame) else _long_frame(source), KEY)
    k_name = table.require("k")
    k = table.numbers(k_name)
    table.refuse(k_name, (k < 0) | (k != np.round(k)) | (k > 1e18), "an iteration is a whole number from 0 to 1e18")
    frame = pd.DataFrame({"k": k.astype(np.int64)})
    for name in (name + suffix for name in SERIES for suffix in ("", "_se")):
        if column := table.require(name) if name == "mse" else _filled(table, name):
            frame[name] = table.numbers(column, finite=False)
            table.refuse(column, frame[name] < 0, "it cannot be negative")
    if column := _filled(table, "topology"):
        frame["topology"] = table.texts(column).str.casefold().to_numpy()
    for name in ("n", "beta"):
        if column := _filled(table, name):
            frame[name] = table.numbers(column)
            table.refuse(column, frame[name] < 1, "it must be at least 1")
    if (column := table.find(*PATH_NAMES)) and not ("mse_se" in frame and table.cells[column].nunique() == 1):
        frame["path"] = table.labels(column)
    keys = [name for name in ("topology", "n", "beta") if name in frame]
    repeated = frame.duplicated([*keys, "k", *({"path"} & set(frame))]).to_numpy()
    table.refuse(k_name, repeated, "this k is repeated; tell the rows apart by a `path`, `topology` or `n` column")
    ordered = frame.sort_values("k")
    for name in (name for name in SERIES if name in frame):  # a run that diverges ends in NaN, and never comes back
        runs = [ordered[key] for key in (*keys, "path") if key in frame] or np.zeros(len(frame))
        recovers = np.isfinite(ordered[name]).groupby(runs).transform("last").sort_index()
        table.refuse(table.require(name), frame[name].isna() & recovers, "give a number, or remove the row")
    groups = frame.groupby(keys, sort=False) if keys else [((), frame)]
    return [LabelledCurves(dict(zip(keys, labels, strict=True)), _curves(rows, table)) for labels, rows in groups]


def _filled(table: Table, name: str) -> str | None:
    column = table.find(name, *(ERROR_NAMES if name == "mse_se" else ()))
    return column if column and table.cells[column].notna().any() else None


def _curves(rows: pd.DataFrame, table: Table) -> Curves:
    series = [name for name in SERIES if name in rows]
    k = np.unique(rows["k"])
    if "path" not in rows:
        rows = rows.sort_values("k")
        se = {name: rows[f"{name}_se"].to_numpy() for name in series if f"{name}_se" in rows}
        return Curves("external", k, {name: rows[name].to_numpy() for name in series}, se)
    counts = rows["path"].value_counts()
    if counts.min() < len(k):
        short = counts.idxmin()
        absent = np.setdiff1d(k, rows["k"][rows["path"] == short])[0]
        raise InputError(f"{table.source}: path {short} has no row for k = {absent}; record every path at the same k")
    rows = rows.sort_values(["path", "k"])
    return Curves.sampled(k, {name: rows[name].to_numpy().reshape(-1, len(k)) for name in series}, "external")


def _long_frame(source: Any) -> pd.DataFrame:
    try:
        arrays = {
            name: np.asarray(a) for name, a in (source if isinstance(source, Mapping) else {"mse": source}).items()
        }
        mse = arrays["mse"]
        if "k" not in arrays and mse.ndim == 2 and mse.shape[1] == 2:
            raise InputError(f'{KEY}: two columns may be k and mse, or two iterations; give {{"k": ..., "mse": ...}}')
        arrays.setdefault("k", np.arange(mse.shape[-1]))
        if mse.ndim == 2:
            arrays["path"] = np.arange(len(mse))[:, None]
        return pd.DataFrame({name: np.broadcast_to(array, mse.shape).ravel() for name, array in arrays.items()})
    except InputError:
        raise
    except (KeyError, IndexError, ValueError):
        raise InputError(
            f'{KEY}: give {{"k": k, "mse": mse}}, with mse of shape (len(k),) or (paths, len(k))'
        ) from None
