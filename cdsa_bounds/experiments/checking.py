"""The verbs `check` and `audit`: verdicts that a CI job can pass or fail on."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from cdsa_bounds.bounds.statements import FORMS
from cdsa_bounds.experiments.claims import Claim
from cdsa_bounds.experiments.experiment import Experiment
from cdsa_bounds.experiments.lemmas import read_lemma
from cdsa_bounds.experiments.loading import Source, load
from cdsa_bounds.experiments.overrides import overridden, read_overrides
from cdsa_bounds.experiments.results import CaseResult, Results
from cdsa_bounds.experiments.running import obtain
from cdsa_bounds.experiments.tabular import Tabular
from cdsa_bounds.verification import ledger
from cdsa_bounds.verification.judgement import Judgement
from cdsa_bounds.verification.ledger.results import Audit, Counterexample, FailedStep, Finding


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: str
    detail: str
    passed: bool
    case: str = ""
    evidence: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Checks(Tabular):
    title: str
    claims: tuple[Outcome, ...]

    @property
    def passed(self) -> bool:
        return all(claim.passed for claim in self.claims)

    def to_dict(self) -> dict[str, Any]:
        claims = [
            {key: value for key, value in vars(c).items() if key != "evidence"} | dict(c.evidence) for c in self.claims
        ]
        return {"passed": self.passed, "claims": claims}

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"name": c.name, "case": c.case, "verdict": c.verdict, "detail": c.detail} for c in self.claims
        )

    def to_junit(self) -> str:
        failures = sum(not claim.passed for claim in self.claims)
        suite = ElementTree.Element("testsuite", name=self.title, tests=str(len(self.claims)), failures=str(failures))
        for claim in self.claims:
            test = ElementTree.SubElement(suite, "testcase", name=claim.name, classname=claim.case or self.title)
            if not claim.passed:
                ElementTree.SubElement(test, "failure", type=claim.verdict, message=f"{claim.verdict}: {claim.detail}")
        ElementTree.indent(suite)
        text = ElementTree.tostring(suite, "unicode", xml_declaration=False)
        return (
            '<?xml version="1.0" encoding="utf-8"?>\n' + re.sub(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]", " ", text) + "\n"
        )


@dataclass(frozen=True, repr=False)
class PaperAudit(Audit, Tabular):
    """The ledger's verdicts. It passes if none differs from the recorded one."""

    @property
    def passed(self) -> bool:
        return not self.changed

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"id": c.id, "form": c.form, "verdict": c.verdict, "title": c.title} for c in self.claims)

    def to_junit(self) -> str:
        outcomes = (_of_finding(claim, claim.verdict == claim.recorded) for claim in self.claims)
        return Checks("audit", tuple(outcomes)).to_junit()

    def tally(self) -> str:
        counts = {form: Counter(c.verdict for c in self.claims if c.form == form) for form in FORMS}
        parts = {form: ", ".join(f"{count} {verdict}" for verdict, count in counts[form].items()) for form in FORMS}
        return " ".join(f"{form.capitalize()}: {text}." for form, text in parts.items() if text)

    __repr__ = Tabular.__repr__


def explain(finding: Finding) -> str:
    """A verdict with its evidence, as plain text."""
    lines = [f"{finding.id} ({finding.form}) is {finding.verdict}. {finding.note}".strip(), evidence_text(finding)]
    lists = {
        "Hypotheses": finding.hypotheses,
        "Rests on": [f"{name} ({form})" for name, form in finding.dependencies],
        "Trusts": finding.trusted,
    }
    return "\n  ".join(filter(None, lines + [f"{name}: {'; '.join(items)}" for name, items in lists.items() if items]))


def evidence_text(finding: Finding) -> str:
    match finding.evidence:
        case FailedStep(step, reason):
            return f"The step {step!r} fails. {reason}"
        case Counterexample(instance, _, compares, truth, claimed):
            return f"{instance} {compares}: {truth.exact} against a claimed {claimed.exact}."
    return ""


def audit(
    claim: str | None = None, overrides: Mapping[str, Any] | None = None, smtlib: str | Path | None = None
) -> PaperAudit:
    """Proves or refutes the paper's statements, or those whose id starts with `claim`.

    `overrides` replaces the formulas of repaired constants, as in {"X_hat": "X_hat/2"}. The proof obligations are
    written into the folder `smtlib`.
    """
    formulas = read_overrides({name: str(formula) for name, formula in (overrides or {}).items()})
    overridden(formulas)
    found = ledger.audit(claim, formulas)
    if smtlib is not None:
        ledger.export_smtlib(Path(smtlib), claim, formulas)
    return PaperAudit(found.claims, found.typos)


def check(experiment: Source | Results, *, curves: Any = None, **options: Any) -> Checks:
    """The experiment's claims, lemmas and overrides; or, if it has none, the repaired bounds against its run.

    `options` are those of `run`.
    """
    changes = {key: options.pop(key, None) for key in ("seed", "steps", "paths")}
    loaded = experiment.experiment if isinstance(experiment, Results) else load(experiment, **changes)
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
    overridden(experiment.overrides)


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
        outcomes += [_of_finding(f, f.verdict == "proved") for f in findings if f.form == "repaired"]
    return Checks(experiment.title, tuple(outcomes))


def _repaired_bounds(cases: Iterable[CaseResult]) -> Iterator[Outcome]:
    """Theorem 4.2 follows from Theorem 4.1 and mostly starts beyond any run, so it counts only once it is reached."""
    for case in cases:
        for bound in case.bounds:
            unreached = bound.id == "theorem-4.2" and bound.judgement.slack is None
            if bound.form == "repaired" and not unreached:
                yield _of_judgement(bound.id, bound.judgement, case, case.theory.basis == "derived")


def _of_judgement(name: str, judgement: Judgement, case: CaseResult, derived: bool = True) -> Outcome:
    detail = judgement.detail + ("" if derived else f"; not certified, as constants were {case.theory.basis}")
    evidence = {
        "topology": case.topology,
        "n": case.n,
        "slack": judgement.slack,
        "first_violation": judgement.first_violation,
    }
    return Outcome(name, judgement.verdict, detail, judgement.verdict == "holds", case.label, evidence)


def _of_finding(finding: Finding, passed: bool) -> Outcome:
    evidence = finding.evidence
    detail = evidence_text(finding) or finding.title
    return Outcome(
        finding.id, finding.verdict, detail, passed, finding.form, {"evidence": evidence and asdict(evidence)}
    )
