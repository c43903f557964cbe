"""Give each claim its verdict: run its proof, and look for a counterexample if that fails."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import sympy as sp

from cdsa_bounds.bounds.constants import CONSTANTS
from cdsa_bounds.bounds.statements import FORMS, Form
from cdsa_bounds.verification.ledger.citations import CITATIONS
from cdsa_bounds.verification.ledger.claims import Claim
from cdsa_bounds.verification.ledger.instances import Instance, Values
from cdsa_bounds.verification.ledger.refutation import refute
from cdsa_bounds.verification.ledger.results import Counterexample, FailedStep, Quantity, Verdict
from cdsa_bounds.verification.proofs.decide import decide
from cdsa_bounds.verification.proofs.definitions import Definitions
from cdsa_bounds.verification.proofs.growth import Calculus
from cdsa_bounds.verification.proofs.kernel import Context, Established, Record, StepFailed
from cdsa_bounds.verification.proofs.notation import relations

Key = tuple[str, Form]

# Tried on any claim that is not proved: one step from a wrong θ, and the long run with weak and strong noise in θ.
PROBES = (Instance(theta0=(1,)), Instance(k=None), Instance(k=None, sigma2_theta=100, M=sp.Rational(1, 1000)))


@dataclass
class Outcome:
    verdict: Verdict = "undecided"
    evidence: Counterexample | FailedStep | None = None
    dependencies: list[Key] = field(default_factory=list)
    record: Record = field(default_factory=Record)


@lru_cache(maxsize=4)
def long_run_values(definitions: Definitions) -> Values:
    return Values(Instance(k=None), definitions)


class Auditor:
    """Judges the claims of a ledger, each once, with some of the repaired constants overridden."""

    def __init__(self, claims: Mapping[Key, Claim], overrides: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.claims = claims
        self.chains = {form: Definitions(CONSTANTS[form]) for form in FORMS}
        self.chains["repaired"] = self.chains["repaired"].replacing(overrides)
        self.outcomes: dict[Key, Outcome] = {}

    def outcome(self, key: Key) -> Outcome:
        if key not in self.outcomes:
            outcome = self.outcomes[key] = Outcome()  # undecided meanwhile, so a circular proof fails
            (self.join if self.claims[key].parts else self.judge)(self.claims[key], outcome)
            for dependency in outcome.dependencies if outcome.verdict == "proved" else ():
                outcome.record.trusted |= self.outcomes[dependency].record.trusted
        return self.outcomes[key]

    def definitions(self, claim: Claim) -> Definitions:
        return self.chains[claim.chain or claim.form].replacing(claim.choosing)

    def join(self, claim: Claim, outcome: Outcome) -> None:
        outcome.dependencies = [(part, claim.form) for part in claim.parts]
        parts = map(self.outcome, outcome.dependencies)
        worst = min(parts, key=lambda part: ("refuted", "undecided", "proved").index(part.verdict))
        outcome.verdict, outcome.evidence = worst.verdict, worst.evidence

    def judge(self, claim: Claim, outcome: Outcome) -> None:
        def cite(id: str) -> Established:
            key = (id, claim.chain or claim.form)
            if key not in self.claims:  # it has only the other form
                key = (id, "printed" if key[1] == "repaired" else "repaired")
            outcome.dependencies += [key] * (key not in outcome.dependencies)
            if self.outcome(key).verdict != "proved":
                raise StepFailed(f"the use of {id}", f"{id} is not proved.")
            used = self.claims[key]
            return Established(used.statement.formula, used.statement.hypotheses, self.definitions(used))

        context = Context.of(claim.statement.hypotheses, self.definitions(claim), cite)
        outcome.record = context.record
        cited = CITATIONS.get(claim.id, ()) if claim.form == "printed" else ()
        outcome.dependencies = [(id, claim.form) for id in cited]
        try:
            self.prove(claim, context)
            for id in cited:  # a claim is proved only if all that is listed under it is
                cite(id)
            outcome.verdict = "proved"
        except StepFailed as failure:
            witness = {name: str(number) for name, number in failure.witness.items()}
            outcome.evidence = FailedStep(failure.step, failure.reason, witness)
            if counterexample := self.counterexample(claim, context):
                outcome.verdict, outcome.evidence = "refuted", counterexample

    def prove(self, claim: Claim, context: Context) -> None:
        statement = claim.statement
        if statement.formula is not sp.true:
            if claim.proof is None:
                raise StepFailed("the proof", "The ledger holds none.")
            context.check(statement.formula, claim.proof(context, statement.formula))
        for regime in dict.fromkeys(order.regime for order in statement.orders):
            calculus = Calculus(context, regime)
            for order in statement.orders:
                if order.regime is regime:
                    calculus.establish(order)
        if not self.is_satisfiable(context):
            raise StepFailed("the hypotheses can be met", "No instance was found that meets them.")

    def is_satisfiable(self, context: Context) -> bool:
        """By a whole run of the algorithm, unless the hypotheses are about numbers alone."""
        if len(relations(context.hypotheses)) == len(context.hypotheses) and not context.record.admitted:
            return decide(sp.false, context.hypotheses).verdict == "refuted"
        return long_run_values(context.definitions).meets(context.hypotheses)

    def counterexample(self, claim: Claim, context: Context) -> Counterexample | None:
        statement = claim.statement
        for instance in (claim.instance, *PROBES):
            if instance and (found := refute(statement.formula, statement.hypotheses, instance, context.definitions)):
                return found
        for order in statement.orders:
            try:
                excess = self.is_satisfiable(context) and Calculus(context, order.regime).excess(order)
            except StepFailed:
                continue
            if excess:
                return Counterexample(
                    f"Take a family of runs with {order.regime.value}, and the other inputs fixed.",
                    {},
                    f"The least order of {order.quantity}",
                    Quantity(str(excess), None),
                    Quantity(str(order.order), None),
                )
        return None
