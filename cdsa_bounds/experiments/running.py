"""The verb `run`: curves for every case, from an engine, a results folder or the user's own code."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cdsa_bounds.errors import InputError
from cdsa_bounds.experiments.engines import choose_engine
from cdsa_bounds.experiments.experiment import Experiment
from cdsa_bounds.experiments.folders import CHECKPOINTS, claim
from cdsa_bounds.experiments.loading import Source, is_stored, load
from cdsa_bounds.experiments.progress import progress_of
from cdsa_bounds.experiments.readers.curves import LabelledCurves, read_curves
from cdsa_bounds.experiments.results import CaseResult, Results
from cdsa_bounds.experiments.storage import identity, save, stored_curves
from cdsa_bounds.solver.exact.moments import Moments
from cdsa_bounds.solver.sampling.mpi import Mode, aborting, from_root, is_root
from cdsa_bounds.verification.theory import BaseTheory


def run(
    experiment: Source | Results,
    out: str | Path | None = None,
    *,
    curves: Any = None,
    mpi: Mode = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **changes: int | None,
) -> Results:
    """Runs every case of the experiment. `changes` are `seed`, `steps` and `paths`, as for `load`.

    With `out`, the results are stored in that folder, and a long run resumes from it. A results folder as `experiment`
    is opened without running anything. `curves` are the user's own, in place of a run: a CSV file, a DataFrame or
    arrays. Under MPI every rank calls this, and rank 0 writes.
    """
    folder = None if out is None else Path(out)
    with aborting(mpi):
        results = obtain(experiment, folder, curves, mpi, threads, overwrite, progress, **changes)
        if folder:
            from_root(mpi, lambda: save(results, folder))
    return results


def obtain(
    source: Source | Results,
    folder: Path | None,
    curves: Any = None,
    mpi: Mode = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **changes: int | None,
) -> Results:
    """The results, once it is known that `folder` may hold them. Only checkpoints are written."""
    if mpi not in (None, "paths", "agents"):
        raise InputError(f'mpi: {mpi!r} is not a mode; use "paths" or "agents"')
    results = source if isinstance(source, Results) else None
    experiment = experiment_of(source, **changes)
    if curves is not None:
        results = _attach(experiment, read_curves(curves))
    elif is_stored(source) and all(value is None for value in changes.values()):
        results = _attach(experiment, stored_curves(experiment, Path(str(source))))
        if folder and folder.resolve() == Path(str(source)).resolve():
            return results
    if folder:
        sizes = (
            {} if results and results.is_external else {"steps": experiment.steps, "paths": experiment.spec.run.paths}
        )
        from_root(mpi, lambda: claim(folder, identity(results or experiment), overwrite, sizes))
    return results or _compute(experiment, folder, mpi, threads, progress and is_root(mpi))


def experiment_of(source: Source | Results, **changes: int | None) -> Experiment:
    return source.experiment if isinstance(source, Results) else load(source, **changes)


def _compute(experiment: Experiment, folder: Path | None, mpi: Mode, threads: int | None, progress: bool) -> Results:
    section, marks, cases = experiment.spec.run, experiment.marks, experiment.cases
    sampled = [case for case in cases if choose_engine(case, section, experiment.steps, mpi) == "monte-carlo"]
    moments = {case: Moments(case) for case in cases if case not in sampled}
    curves = {}
    with progress_of(f"{experiment.name}: exact moments", progress and bool(moments)) as advance:
        for done, (case, engine) in enumerate(moments.items(), 1):
            curves[case] = engine.at(marks)
            advance(done / len(moments))
    if sampled:
        from cdsa_bounds.solver.sampling.simulation import simulate

        with progress_of(f"{experiment.name}: Monte Carlo", progress) as advance:
            options: dict[str, Any] = {"threads": threads, "mpi": mpi, "checkpoints": folder and folder / CHECKPOINTS}
            found = simulate(sampled, marks, section.paths, section.seed, progress=advance, **options)
        curves |= zip(sampled, found, strict=True)
    return Results(
        experiment,
        tuple(
            CaseResult(experiment, case.network.topology, theory, curves[case], len(cases), moments.get(case))
            for case, theory in zip(cases, experiment.theories, strict=True)
        ),
    )


def _attach(experiment: Experiment, tables: list[LabelledCurves]) -> Results:
    """Gives each set of curves the one case of the experiment that its labels fit."""
    found = [_theory_for(experiment, table.labels) for table in tables]
    return Results(
        experiment,
        tuple(
            CaseResult(experiment, topology, theory, table.curves, len(tables))
            for (topology, theory), table in zip(found, tables, strict=True)
        ),
    )


def _theory_for(experiment: Experiment, labels: Mapping[str, Any]) -> tuple[str, BaseTheory]:
    if experiment.spec.network is None and experiment.spec.problem is None:
        beta = labels.get("beta", experiment.betas[0])
        return labels.get("topology", "curves"), experiment.stated_theory(None, beta, labels.get("n"))
    settings = [(network, beta) for network in experiment.networks for beta in experiment.betas]
    fits = [
        j
        for j, (network, beta) in enumerate(settings)
        if labels.get("n", network.n) == network.n
        and (beta is None or labels.get("beta", beta) == beta)
        and (labels.get("topology", network.topology) == network.topology or network.topology in ("edges", "matrix"))
    ]
    if len(fits) != 1:
        named = ", ".join(f"{key} = {value:g}" if key != "topology" else value for key, value in labels.items())
        raise InputError(
            f"curves: those for {named or 'no named case'} fit {len(fits)} cases of the experiment, not one; "
            "give columns `topology`, `n` and `beta` that match [network] and [stepsize]"
        )
    network, beta = settings[fits[0]]
    theory = experiment.theories[fits[0]] if experiment.spec.problem else experiment.stated_theory(network, beta)
    return network.topology, theory
