"""The kernel refuses the mistakes that a proof could make, and what it trusts is true on a real run."""

import re
from pathlib import Path

import pytest
import sympy as sp

from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.bounds.constants import CONSTANTS
from cdsa_bounds.bounds.orders import Order, Regime, gap, total
from cdsa_bounds.verification import ledger
from cdsa_bounds.verification.ledger.instances import Instance, Values
from cdsa_bounds.verification.proofs import facts
from cdsa_bounds.verification.proofs.definitions import Definitions
from cdsa_bounds.verification.proofs.growth import Calculus
from cdsa_bounds.verification.proofs.kernel import Context, Established, StepFailed
from cdsa_bounds.verification.proofs.notation import GLOBAL, MIXING, POLICY, REGIONAL, at_most, placeholders, t
from cdsa_bounds.verification.proofs.vectors import THETA, X_I, X, norm

REPAIRED = Definitions(CONSTANTS["repaired"])
a, b = placeholders("a b")


def context(*hypotheses, cited=None, definitions=REPAIRED):
    return Context.of(hypotheses, definitions, lambda id: cited)


def test_no_proof_in_the_ledger_makes_a_theorem_for_itself():
    sources = [path.read_text(encoding="utf-8") for path in Path(ledger.__file__).parent.glob("*.py")]
    assert sum("Theorem" in source for source in sources) > 5
    assert not any(re.search(r"Theorem\(|\.derived\(|\.statement = |replace\(p\b", source) for source in sources)


def test_a_fact_needs_its_assumption():
    everywhere = facts.sensitivity(X, X.state, THETA.state, THETA.optimum)
    assert context(GLOBAL).put(everywhere).statement == everywhere.statement
    with pytest.raises(StepFailed, match="not assumed"):
        context(REGIONAL).put(everywhere)
    with pytest.raises(StepFailed, match="not assumed"):
        context(POLICY).put(facts.initial_error(X))


def test_noise_is_orthogonal_only_to_what_is_known_before_it():
    for known, noise in ((X.sampled, X.noise), (X.next, X.noise), (X.gradient(X.next), X.noise), (X.state, X.slope)):
        with pytest.raises(TypeError):
            facts.unbiased(known, noise)


def test_one_agents_row_is_not_a_stacked_vector():
    for misuse in (lambda: X_I.state.mean, lambda: X_I.state + X.state, lambda: X.state * (1 / s.alpha)):
        with pytest.raises(TypeError):
            misuse()
    with pytest.raises(TypeError):
        context().summed(context().put(norm(X_I.error)))


@pytest.mark.parametrize("falling", [-a, 1 / (1 + a), (1 - b) * a, (a - 3) ** 2, a * (a - 3), abs(a - 3)])
def test_a_bound_is_put_only_where_the_side_rises(falling):
    p = context(a <= 2)
    with pytest.raises(StepFailed):
        p.put(falling, p.have("given", a <= 2))


def test_an_inequality_is_not_multiplied_by_what_may_be_negative():
    p = context()
    with pytest.raises(StepFailed):
        p.times(p.have("plain", at_most(a, a + 1)), 1 - b)


@pytest.mark.parametrize("value", [sp.S(2), sp.S(-1), 1 / s.A1 - 1 / s.A1**2])
def test_a_cited_claims_hypotheses_are_checked(value):
    p = context(cited=Established(a**2 <= a, (a <= 1,), REPAIRED))
    assert p.use("square", {a: sp.S.Half}).statement.args == (sp.Rational(1, 4), sp.S.Half)
    with pytest.raises(StepFailed):
        p.use("square", {a: value})


def test_a_claim_about_other_constants_cannot_be_cited():
    printed = Established(at_most(s.mse, s.X_hat), (), Definitions(CONSTANTS["printed"]))
    with pytest.raises(StepFailed, match="defined otherwise"):
        context(cited=printed).use("uniform")


def test_an_induction_hypothesis_does_not_reach_outside_its_step():
    kept = []

    def step(p, goal, so_far):
        kept.append(so_far)
        return so_far

    p, goal = context(POLICY, at_most(s.A1, s.n)), at_most(s.mse, 1)
    with pytest.raises(StepFailed, match="not the goal"):
        p.induction(goal, s.K, lambda p, goal: p.have("start", goal, facts.initial_error(X)), step)
    with pytest.raises(StepFailed, match="not assumed"):
        p.put(kept[0])


@pytest.mark.parametrize("start", [s.K - 1, s.K + sp.S.Half, s.K1])
def test_an_induction_starts_at_an_iteration_that_has_been_reached(start):
    with pytest.raises(StepFailed, match=r"starts|first iteration"):
        context(POLICY, MIXING).induction(at_most(s.mse, t), start, None, None)


@pytest.mark.parametrize("formula", [sp.S(-1), 1 / s.A1, sp.sqrt(s.A1 - 1)])
def test_a_constant_that_is_negative_or_undefined_proves_nothing(formula):
    p = context(definitions=REPAIRED.replacing({s.c7: formula}))
    with pytest.raises(StepFailed, match="c7 is defined"):
        p.have("anything", sp.false, p.define(s.c7))


@pytest.mark.parametrize(
    ("quantity", "order", "too_small", "regime"),
    [
        (s.K1, 1 / gap, 1 / sp.sqrt(gap), Regime.GENERAL),
        (s.c5, total / s.n, sp.S.One, Regime.GENERAL),
        (s.C2, s.n**4, s.n**3, Regime.PATH),
        (s.K_T, s.n / gap**2, 1 / gap**2, Regime.BALANCED),
    ],
)
def test_the_derived_orders_are_the_least_that_pass(quantity, order, too_small, regime):
    calculus = Calculus(
        context(REGIONAL, MIXING, POLICY, s.C1 > 0, s.sigma2_x > 0, s.sigma2_theta > 0, s.L_theta > 0), regime
    )
    calculus.establish(Order(quantity, order, regime))
    with pytest.raises(StepFailed):
        calculus.establish(Order(quantity, too_small, regime))


def test_the_trusted_facts_hold_exactly_on_a_run():
    weights = sp.ImmutableMatrix([[3, 2, 1], [1, 3, 2], [2, 1, 3]]) / 6
    run = Instance((3, -1, 2), (1, 5, -2), 2, weights, a=(1, 2, 3), c=(2, 1, 1), y=(1, 0, -3), d=(2, 0, 1))
    values = Values(run, REPAIRED)
    theorems = [facts.sensitivity(X, X.state, THETA.state, THETA.state.mean), facts.variance(X_I)]
    for z in (X, THETA):
        theorems += [
            facts.triangle(z.error, (-z.step, z.sampled.mean)),
            facts.cauchy_schwarz(z.error, z.noise - z.slope),
            facts.expansion(z.error, -z.step, z.sampled),
            facts.additivity(z.error, z.slope, z.state.mean),
            facts.pythagoras(z.error + z.heterogeneity),
            facts.unbiased(z.slope.deviation, z.noise.mean),
            facts.uncorrelated(z),
            facts.spectral_norm(z.sampled),
            *(fact(z, z.state, z.optimum) for fact in (facts.smoothness, facts.strong_convexity, facts.cocoercivity)),
            *(facts.update(z, part) for part in (lambda v: v, lambda v: v.mean, lambda v: v.deviation)),
        ]
    assert [theorem.statement for theorem in theorems if not values.meets((theorem.statement,))] == []
