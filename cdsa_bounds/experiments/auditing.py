"""The verb `audit`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cdsa_bounds.bounds.statements import FORMS
from cdsa_bounds.experiments.outcomes import Checks, Outcome
from cdsa_bounds.experiments.overrides import read_overrides
from cdsa_bounds.experiments.tabular import Tabular
from cdsa_bounds.verification import ledger
from cdsa_bounds.verification.ledger.results import Audit, Counterexample, FailedStep, Finding


@dataclass(frozen=True, repr=False)
class PaperAudit(Audit, Tabular):
    """The ledger's verdicts. It passes if none differs from the recorded one."""

    @property
    def passed(self) -> bool:
        return not self.changed

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"id": c.id, "form": c.form, "verdict": c.verdict, "title": c.title} for c in self.claims)

    def to_junit(self) -> str:
        outcomes = (outcome_of(claim, claim.verdict == claim.recorded) for claim in self.claims)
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
    found = ledger.audit(claim, formulas)
    if smtlib is not None:
        ledger.export_smtlib(Path(smtlib), claim, formulas)
    return PaperAudit(found.claims, found.typos)


def outcome_of(finding: Finding, passed: bool) -> Outcome:
    evidence = finding.evidence
    detail = evidence_text(finding) or finding.title
    return Outcome(
        finding.id, finding.verdict, detail, passed, finding.form, {"evidence": evidence and asdict(evidence)}
    )
