"""The verb `check`."""

from collections.abc import Iterable, Iterator
from typing import Any

from cdsa_bounds.experiments.auditing import outcome_of
from cdsa_bounds.experiments.claims import Claim
from cdsa_bounds.experiments.experiment import Experiment
from cdsa_bounds.experiments.lemmas import read_lemma
from cdsa_bounds.experiments.loading import Source
from cdsa_bounds.experiments.outcomes import Checks, Outcome
from cdsa_bounds.experiments.overrides import read_overrides
from cdsa_bounds.experiments.results import CaseResult, Results
from cdsa_bounds.experiments.running import experiment_of, obtain
from cdsa_bounds.verification import ledger
from cdsa_bounds.verification.judgement import Judgement


def check(experiment: Source | Results, *, curves: Any = None, **options: Any) -> Checks:
    """The experiment's claims, lemmas and overrides; or, if it has none, the repaired bounds against its run.

    `options` are those of `run`.
    """
    changes = {key: options.pop(key, None) for key in ("seed", "steps", "paths")}
    loaded = experiment_of(experiment, **changes)
    validate(loaded)
    spec = loaded.spec
    needs_run = spec.claim or curves is not None or not (spec.lemma or spec.override)
    cases = obtain(experiment, None, curves, **options, **changes).cases if needs_run else ()
    own = own_checks(loaded, cases)
    return own if own.claims else Checks(loaded.title, tuple(_repaired_bounds(cases)))


def validate(experiment: Experiment) -> None:
    """Reads every formula, so that a slip is found before a long run and not after it."""
    for section in experiment.spec.claim:
        Claim.read(section)
    for lemma in experiment.spec.lemma:
        read_lemma(lemma)
    read_overrides(experiment.spec.override)


def own_checks(experiment: Experiment, cases: Iterable[CaseResult]) -> Checks:
    claims, cases = [Claim.read(section) for section in experiment.spec.claim], list(cases)
    bands = len(cases) * sum(len(claim.sides) for claim in claims)
    outcomes = [_of_judgement(c.section.name, c.judge(case, bands), case) for c in claims for case in cases]
    for lemma in experiment.spec.lemma:
        proof = read_lemma(lemma)()
        evidence = {"witness": proof.to_dict().get("witness")}
        outcomes.append(Outcome(lemma.name, proof.verdict, proof.reason, proof.verdict == "proved", evidence=evidence))
    if experiment.overrides:
        findings = ledger.audit(None, experiment.overrides).claims
        outcomes += [outcome_of(f, f.verdict == "proved") for f in findings if f.form == "repaired"]
    return Checks(experiment.title, tuple(outcomes))


def _repaired_bounds(cases: Iterable[CaseResult]) -> Iterator[Outcome]:
    """Theorem 4.2 follows from Theorem 4.1 and mostly starts beyond any run, so it counts only once it is reached."""
    for case in cases:
        for bound in case.bounds:
            unreached = bound.id == "theorem-4.2" and bound.judgement.slack is None
            if bound.form == "repaired" and not unreached:
                yield _of_judgement(bound.id, bound.judgement, case)


def _of_judgement(name: str, judgement: Judgement, case: CaseResult) -> Outcome:
    evidence = {
        "topology": case.topology,
        "n": case.n,
        "slack": judgement.slack,
        "first_violation": judgement.first_violation,
    }
    return Outcome(name, judgement.verdict, judgement.detail, judgement.verdict == "holds", case.label, evidence)
