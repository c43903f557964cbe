"""The rules of inference. A proof is a function that calls them, and it can obtain a theorem in no other way."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.bounds.printed import SumOverAgents
from cdsa_bounds.verification.proofs.decide import Proof, decide
from cdsa_bounds.verification.proofs.definitions import RANGES, Definitions
from cdsa_bounds.verification.proofs.exact import domain
from cdsa_bounds.verification.proofs.facts import Theorem, Trusted
from cdsa_bounds.verification.proofs.notation import (
    NEXT,
    SCHEDULE,
    STEPS,
    TOTALS,
    Assumption,
    Condition,
    Placeholder,
    at_most,
    equal,
    relations,
    spelt_out,
    substituted,
    symbols_of,
    t,
)

Substitution = Mapping[sp.Symbol, sp.Expr]


class StepFailed(Exception):
    def __init__(self, step: str, reason: str, witness: Mapping[str, sp.Expr] | None = None) -> None:
        super().__init__(f"{step}: {reason}")
        self.step, self.reason, self.witness = step, reason, witness or {}


@dataclass(frozen=True)
class Established:
    """A claim that has been proved, as another proof may use it."""

    statement: sp.Basic
    hypotheses: tuple[Condition, ...]
    definitions: Definitions


@dataclass
class Record:
    """What a proof has rested on so far."""

    standing: tuple[Condition, ...] = ()  # the claim's own hypotheses, under which its constants are admitted
    steps: list[str] = field(default_factory=list)
    scripts: dict[str, str] = field(default_factory=dict)  # SMT-LIB text, and the step that it belongs to
    trusted: set[Trusted] = field(default_factory=set)
    admitted: dict[sp.Symbol, bool] = field(default_factory=dict)  # False while its own check is under way


@dataclass(frozen=True)
class Context:
    """A place in a proof: the hypotheses in force, the constants, and the claims that may be cited."""

    hypotheses: tuple[Condition, ...]
    definitions: Definitions
    cite: Callable[[str], Established]
    record: Record
    local: tuple[sp.Basic, ...] = ()  # an induction hypothesis, which the solver sees only as a named premise

    @staticmethod
    def of(hypotheses: Iterable[Condition], definitions: Definitions, cite: Callable[[str], Established]) -> "Context":
        """The start of a proof."""
        standing = spelt_out(hypotheses)
        return Context(standing, definitions, cite, Record(standing))

    def accept(self, *theorems: Theorem) -> list[sp.Basic]:
        """The statements of theorems that hold here."""
        for theorem in theorems:
            if missing := theorem.needs - {*self.hypotheses, *self.local}:
                names = sorted(need.text if isinstance(need, Assumption) else str(need) for need in missing)
                raise StepFailed(str(theorem.statement), f"It needs {' and '.join(names)}, which is not assumed.")
            self.record.trusted |= {theorem.trusted} if theorem.trusted else set()
        return [theorem.statement for theorem in theorems]

    def derived(self, statement: sp.Basic) -> Theorem:
        for constant in self.definitions.within(statement.free_symbols):
            self.admit(constant)
        return Theorem(statement, *self.hypotheses, *self.local)

    def define(self, constant: sp.Symbol) -> Theorem:
        if constant in STEPS:
            return Theorem(equal(constant, STEPS[constant]), SCHEDULE)
        return self.derived(equal(constant, self.definitions[constant]))

    def admit(self, constant: sp.Symbol) -> None:
        """Prove that a constant is defined and has its declared sign. Otherwise its definition could prove anything."""
        if self.record.admitted.get(constant):
            return
        name = f"{constant} is defined and in its range"
        if constant in self.record.admitted:
            raise StepFailed(name, "Its range depends on a constant that is defined from it.")
        self.record.admitted[constant] = False
        formula = self.definitions[constant]
        known = {*s.INPUTS, *self.definitions.beneath[constant]} - {constant}
        earlier = tuple(h for h in relations(self.record.standing) if h.free_symbols <= known)
        context = replace(self, hypotheses=earlier, local=())
        for goal in (*domain(constant), *RANGES.get(constant, ())):
            context.discharge(name, substituted(goal, {constant: formula}), [])
        self.record.admitted[constant] = True

    def ask(self, goal: sp.Basic, premises: list[sp.Basic], thorough: bool = False) -> tuple[Proof, list[sp.Symbol]]:
        """The solver's verdict, given the hypotheses that bear on the goal, and the constants left folded."""
        present = symbols_of([goal, *premises])
        known = relations(self.hypotheses)
        known += [equal(*item) for item in STEPS.items() if SCHEDULE in self.hypotheses and item[0] in present]
        for _ in range(2):
            given = [h for h in known if h.free_symbols & present]
            present |= symbols_of(given)
        for constant in self.definitions.within(present):
            self.admit(constant)
            given += RANGES.get(constant, ())
        given = list(dict.fromkeys(premises + given))
        folded = [c for c in self.definitions.within(present) if equal(c, self.definitions[c]) not in given]
        return decide(goal, tuple(given), thorough=thorough), folded

    def discharge(self, name: str, goal: sp.Basic, premises: list[sp.Basic]) -> None:
        """A counterexample may come from treating a constant as free, so unfold further until none is left."""
        (proof, folded), failure = self.ask(goal, premises, thorough=True), None
        while proof.verdict == "refuted":
            free = f" That takes {', '.join(map(str, folded))} to be free, not defined." if folded else ""
            failure = StepFailed(name, proof.reason + free, proof.witness)
            if not folded:
                break
            premises = premises + [equal(constant, self.definitions[constant]) for constant in folded]
            proof, folded = self.ask(goal, premises)
        if proof.verdict != "proved":
            raise failure or StepFailed(name, proof.reason, proof.witness)
        self.record.scripts.setdefault(proof.smtlib[0], name)

    def have(self, name: str, goal: sp.Basic, *premises: Theorem) -> Theorem:
        """`goal`, by the solver, from the premises and the hypotheses."""
        self.discharge(name, goal, self.accept(*premises))
        self.record.steps.append(name)
        return self.derived(goal)

    def follows(self, goal: sp.Basic) -> bool:
        """Whether the solver proves `goal` from the hypotheses."""
        proof, _ = self.ask(goal, [])
        self.record.scripts.update(dict.fromkeys(proof.smtlib, "a sign"))
        return proof.verdict == "proved"

    def require_nonnegative(self, expr: sp.Expr, *premises: Theorem) -> None:
        if not expr.is_nonnegative:
            self.discharge(f"{expr} ≥ 0", at_most(0, expr), self.accept(*premises))

    def sides(self, theorem: Theorem) -> tuple[sp.Expr, sp.Expr]:
        (statement,) = self.accept(theorem)
        if not isinstance(statement, sp.Le | sp.Eq):
            raise TypeError(f"write {statement} as left <= right")
        return statement.lhs, statement.rhs

    def so(self, name: str, goal: sp.Le, bound: Theorem, *premises: Theorem) -> Theorem:
        """From a ≤ b to c ≤ d, by showing that b − a ≤ d − c."""
        a, b = self.sides(bound)
        if not isinstance(goal, sp.Le):
            raise TypeError(f"write {goal} as left <= right")
        self.have(name, at_most(b - a + goal.lhs, goal.rhs), *premises)
        return self.derived(goal)

    def times(self, bound: Theorem, factor: sp.Expr, *premises: Theorem) -> Theorem:
        a, b = self.sides(bound)
        self.require_nonnegative(sp.S(factor), *premises)
        return self.derived(at_most(factor * a, factor * b))

    def add(self, bound: Theorem, *others: Theorem) -> Theorem:
        """From a ≤ b and c ≤ d to a ≤ b + (d − c), which replaces a term c of b by d."""
        a, b = self.sides(bound)
        return self.derived(at_most(a, b + sum(d - c for c, d in map(self.sides, others))))

    def put(self, start: Theorem | sp.Expr, *bounds: Theorem) -> Theorem:
        """Replace terms of a right side by their bounds, one bound after another. The side must rise with each."""
        if not isinstance(start, Theorem) and not start.is_real:
            self.discharge(f"{start} is defined", at_most(start, start), [])
        left, right = self.sides(start) if isinstance(start, Theorem) else (start, start)
        for bound in bounds:
            term, larger = self.sides(bound)
            if isinstance(bound.statement, sp.Le):
                for factor in rising(right, term):
                    self.require_nonnegative(factor)
            right = right.xreplace({term: larger})
        return self.derived(at_most(left, right))

    def use(self, claim: str, where: Substitution | None = None, *premises: Theorem) -> Theorem:
        """The statement of a proved claim, once its hypotheses are shown to hold here."""
        return self.instance(claim, self.cite(claim), where or {}, premises)

    def general(
        self,
        name: str,
        goal: sp.Basic,
        given: Sequence[sp.Basic],
        where: Substitution,
        *premises: Theorem,
        using: Sequence[Theorem] = (),
    ) -> Theorem:
        """Prove `goal` from `given` and `using` for all values of its placeholders, then put in the values `where`.

        The premises serve to show that those values meet `given`.
        """
        if symbols_of(relations(self.hypotheses + self.local)) & where.keys():
            raise TypeError("a placeholder that the hypotheses speak of is not arbitrary")
        replace(self, hypotheses=(*self.hypotheses, *given)).have(name, goal, *using)
        return self.instance(name, Established(goal, tuple(given), self.definitions), where, premises)

    def instance(self, name: str, claim: Established, where: Substitution, premises: Iterable[Theorem]) -> Theorem:
        conditions = relations(claim.hypotheses)
        if not all(isinstance(p, Placeholder) and not p.is_integer for p in where):
            raise TypeError("only a real placeholder can be given a value")
        if not self.definitions.agrees(claim.definitions, symbols_of([claim.statement, *conditions])):
            raise StepFailed(name, "It is about constants that are defined otherwise here.")
        self.accept(Theorem(name, *(h for h in claim.hypotheses if isinstance(h, Assumption))))
        values, given = {p: sp.S(v) for p, v in where.items()}, self.accept(*premises)
        needed = [r for p, v in values.items() if not v.is_positive for r in domain(p, v) or [at_most(v, v)]]
        for relation in (*needed, *(substituted(r, values) for r in conditions)):
            if relation not in (*self.hypotheses, *given):
                bearing = [g for g in given if g.free_symbols & relation.free_symbols]
                self.discharge(f"{relation}, as {name} needs", relation, bearing)
        return self.derived(substituted(claim.statement, values))

    def summed(self, bound: Theorem) -> Theorem:
        """The sum over the agents of a bound in any one agent's shares of A2, B1 and B2."""
        a, b = self.sides(bound)
        fixed = {*s.INPUTS, *self.definitions.constants}
        if (
            symbols_of([a, b]) - fixed - TOTALS.keys()
            or symbols_of(relations(self.hypotheses + self.local)) & TOTALS.keys()
        ):
            raise TypeError("only a bound that holds for every agent's shares can be summed")
        self.record.trusted.add(Trusted.SUMS)
        return self.derived(at_most(over_agents(a), over_agents(b)))

    def induction(
        self,
        goal: sp.Le,
        start: sp.Expr,
        base: Callable[["Context", sp.Le], Theorem],
        step: Callable[["Context", sp.Le, Theorem], Theorem],
        index: sp.Symbol = t,
    ) -> Theorem:
        """`goal` for every `index` from `start` on: t = k + K under the step policy, or else a whole number."""
        fixed = {*s.INPUTS, *self.definitions.constants, *TOTALS} | {p for p in goal.free_symbols if p.is_integer}
        moves = {t: t + 1, **NEXT} if index == t else {index: index + 1}
        if goal.free_symbols - fixed - moves.keys() or start.free_symbols - (fixed - {index}):
            raise TypeError("the goal may move only with the index and the errors, and the start not at all")
        if index == t:
            self.accept(Theorem(goal, SCHEDULE))
        origin = s.K if index == t else 0
        if not (index == t or index.is_integer) or not self.definitions.is_whole(start - origin):
            raise StepFailed("the first iteration", f"{start - origin} is not a whole number by its form.")
        kept = [h for h in self.hypotheses if isinstance(h, Assumption) or h.free_symbols <= fixed - {index}]
        timeless = replace(self, hypotheses=tuple(kept), local=())
        timeless.discharge("the induction starts at an iteration", at_most(origin, start), [])
        self.discharge("the induction starts in time", at_most(start, index), [])
        onward = (*kept, at_most(start, index))

        first = replace(self, hypotheses=(*onward, equal(index, start)), local=())
        opening = goal if index == t else substituted(goal, {index: start})
        first.check(opening, base(first, opening))
        later, following = replace(self, hypotheses=onward, local=(goal,)), substituted(goal, moves)
        later.check(following, step(later, following, later.derived(goal)))
        self.record.trusted.add(Trusted.INDUCTION)
        return self.derived(goal)

    def check(self, goal: sp.Basic, theorem: Theorem) -> None:
        if self.accept(theorem) != [goal]:
            raise StepFailed("the conclusion", f"The proof ends in {theorem.statement}, which is not the goal.")


def rising(expr: sp.Expr, term: sp.Expr) -> Iterator[sp.Expr]:
    """What must be non-negative for `expr` to rise with its part `term`."""

    def contains(e: sp.Expr) -> bool:
        return any(part == term for part in sp.preorder_traversal(e))

    if expr == term or not contains(expr):
        return
    moving = [arg for arg in expr.args if contains(arg)]
    if expr.is_Mul:
        yield sp.Mul(*(arg for arg in expr.args if arg not in moving))
        yield from moving if len(moving) > 1 else ()
    elif expr.is_Pow and expr.exp.is_Rational and expr.exp > 0 and moving == [expr.base]:
        yield expr.base
    elif not isinstance(expr, sp.Add | sp.Max):
        raise StepFailed(f"{expr} rises with {term}", "Its form does not show that.")
    for arg in moving:
        yield from rising(arg, term)


def over_agents(term: sp.Expr) -> sp.Expr:
    if not term.has(*TOTALS):
        return s.n * term
    if term.is_Add:
        return sp.Add(*map(over_agents, term.args))
    factor, rest = term.as_independent(*TOTALS, as_Add=False)
    return factor * over_agents(rest) if factor != 1 else TOTALS.get(term) or SumOverAgents(term)
