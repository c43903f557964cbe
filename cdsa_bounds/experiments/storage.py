"""Stored results: results.json, curves.csv, and each path's errors in paths.npz."""

import io
import os
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np
import pandas as pd

from cdsa_bounds.errors import InputError
from cdsa_bounds.experiments.experiment import Experiment
from cdsa_bounds.experiments.folders import FORMAT, MANIFEST, inert, read_manifest
from cdsa_bounds.experiments.readers.curves import LabelledCurves, read_curves
from cdsa_bounds.experiments.results import Results
from cdsa_bounds.experiments.schema import FILE_KEYS
from cdsa_bounds.experiments.tabular import to_json
from cdsa_bounds.solver.curves import Curves
from cdsa_bounds.solver.fingerprint import fingerprint

LIBRARIES = ("cdsa-bounds", "numba", "numpy", "scipy", "sympy", "z3-solver")


def identity(experiment: Experiment, external: bool) -> list[str]:
    """What makes results those of one experiment. More steps, paths or cases leave it the same one."""
    if external:
        return [f"curves of {experiment.name}"]
    return [f"{fingerprint(case)}-{experiment.spec.run.seed}" for case in experiment.cases]


def manifest(title: str, identities: Iterable[str], **fields: Any) -> str:
    versions = {"python": python_version()} | {library: version(library) for library in LIBRARIES}
    return to_json({"format": FORMAT, "title": title, **fields, "identity": list(identities), "versions": versions})


def result_files(results: Results, folder: Path, analysed: bool = False) -> dict[str, str | bytes]:
    experiment, external = results.experiment, results.cases[0].curves.engine == "external"
    files: dict[str, str | bytes] = {MANIFEST: ""}  # it goes first, so that the others are never without it
    inputs = experiment.spec.model_dump(exclude_unset=True, by_alias=True)
    for section, key in FILE_KEYS:
        match (inputs.get(section) or {}).get(key):
            case Path() as path:
                same_drive = path.drive == folder.absolute().drive
                inputs[section][key] = os.path.relpath(path.resolve(), folder.resolve()) if same_drive else str(path)
            case pd.DataFrame() as frame if key == "data":
                inputs[section][key], files["data.csv"] = "data.csv", frame.to_csv(index=any(frame.index.names))
            case pd.DataFrame() as frame:
                inputs[section][key] = frame.to_numpy()
    files[MANIFEST] = manifest(
        experiment.title,
        identity(experiment, external),
        name=experiment.name,
        builtin=experiment.is_builtin,
        inputs=inputs,
        seed=experiment.spec.run.seed,
        cases=[case.setting() | (case.analysis() if analysed else {}) for case in results.cases],
    )
    frame = results.to_frame().assign(topology=lambda frame: frame["topology"].map(inert))
    files["curves.csv"] = frame.assign(n=frame["n"].astype(str).where(frame["n"].notna(), "")).to_csv(
        index=False, na_rep="nan", lineterminator="\n"
    )
    samples = {f"{j}/{name}": a for j, case in enumerate(results.cases) for name, a in case.curves.samples.items()}
    if samples:
        np.savez(archive := io.BytesIO(), **samples)  # type: ignore[arg-type]
        files["paths.npz"] = archive.getvalue()
    return files


def stored_curves(experiment: Experiment, folder: Path) -> list[LabelledCurves]:
    """The curves in a results folder, with their paths where paths.npz is there too."""
    stored = read_manifest(folder) or {}
    if stored["identity"] != identity(experiment, stored["cases"][0]["engine"] == "external"):
        raise InputError(f"{folder}: a file that the experiment reads has changed since; run the experiment again")
    tables = read_curves(folder / "curves.csv")
    if len(tables) != len(stored["cases"]):
        raise InputError(f"{folder}: curves.csv does not hold the cases of results.json; run the experiment again")
    samples = {}
    if (folder / "paths.npz").exists():
        with np.load(folder / "paths.npz") as archive:
            samples = dict(archive)
    found = []
    for j, (case, table) in enumerate(zip(stored["cases"], tables, strict=True)):
        k, mean = table.curves.k, table.curves.mean
        paths = {name: samples[f"{j}/{name}"] for name in mean if case["paths"] and f"{j}/{name}" in samples}
        labels = {key: case[key] for key in ("topology", "n", "beta") if case[key] is not None}
        found.append(LabelledCurves(labels, Curves(case["engine"], k, mean, table.curves.se, paths)))
    return found
