"""A user's own recursion and rate, proved by induction or refuted by an explicit sequence."""

import time
from collections.abc import Iterable
from dataclasses import replace

import sympy as sp

from cdsa_bounds.errors import InputError
from cdsa_bounds.verification.proofs.decide import SECONDS, Proof, decide, describe, exactly, named, unless_vacuous
from cdsa_bounds.verification.proofs.exact import Point, Undefined, Unsettled, satisfies, truth, value
from cdsa_bounds.verification.proofs.notation import at_most

HORIZON = 200  # steps of a sequence that is followed in search of a counterexample
LONGEST = 2_000  # characters of a term, past which it is followed no further


def prove_by_induction(
    u: sp.Symbol,
    k: sp.Symbol,
    recursion: sp.Expr,
    rate: sp.Expr,
    start: sp.Expr | int = 0,
    base: sp.Basic | None = None,
    given: Iterable[sp.Basic] = (),
    seconds: float = SECONDS,
) -> Proof:
    """Prove u(k) ≤ rate for all whole k ≥ start, if u(k+1) ≤ recursion for those k and `base` holds at k = start.

    `given` holds at every k ≥ start. It may speak of u, as u ≥ 0 does. The step is proved for every u below the rate,
    so the recursion need not rise with u. A failed step is not a refutation: that takes a sequence that breaks the rate.

    >>> u, k = sp.symbols("u k", real=True)
    >>> prove_by_induction(u, k, (1 - 2/k)*u + 1/k**2, 1/k, start=2, base=2*u <= 1).verdict
    'proved'
    """
    recursion, rate, first = exactly(recursion), exactly(rate), exactly(start)
    opening = sp.true if base is None else exactly(base)
    if rate.has(u):
        raise InputError(f"rate: it bounds {u}, so it cannot contain {u}. Write it in {k} and the parameters.")
    if first.has(u, k) or (first.is_number and not first.is_integer):
        raise InputError(f"start: {first} is not a whole number. Give one, or a formula in the parameters.")
    index, following = sp.Symbol(k.name, integer=True), sp.Symbol(f"{u}({k}+1)", **u.assumptions0)
    with sp.evaluate(False):
        recursion, rate, opening = (e.xreplace({k: index}) for e in (recursion, rate, opening))
        always = tuple(exactly(relation).xreplace({k: index}) for relation in given)
        advanced = [e.xreplace({index: index + 1, u: following}) for e in (at_most(u, rate), *always)]
    goal, deadline = at_most(u, rate), time.monotonic() + seconds

    at_start = (sp.Eq(index, first, evaluate=False), opening, *always)
    base_case = decide(goal, at_start, seconds / 4)
    if base_case.verdict == "refuted":
        return replace(base_case, reason=f"The base case is false. {base_case.reason}")
    # The recursion is assumed only where it is defined, so that dividing by zero cannot make the step vacuous.
    bounded = (at_most(first, index), goal, *always)
    defined = decide(at_most(recursion, recursion), bounded, seconds / 8)
    step = decide(advanced[0], (*bounded, at_most(following, recursion), *advanced[1:]), seconds / 4)
    stages = {"The base case": base_case, "The recursion": defined, "The induction step": step}
    failed = [(name, stage) for name, stage in stages.items() if stage.verdict != "proved"]
    if not failed:
        scripts = tuple(script for stage in stages.values() for script in stage.smtlib)
        proof = Proof("proved", "The base case and the induction step hold for all values.", smtlib=scripts)
        return unless_vacuous(proof, (*at_start, at_most(following, recursion), *advanced[1:]), seconds / 4)

    # Start as high as the rate allows if that is possible, and with the failed step's parameters if they fit.
    symbols = sorted(set().union(*(e.free_symbols for e in (recursion, goal, *at_start))), key=str)
    mention = tuple(at_most(symbol, symbol) for symbol in symbols)
    pinned = [
        sp.Eq(p, step.witness[p.name], evaluate=False)
        for p in symbols
        if p.name in step.witness.keys() - {u.name, k.name}
    ]
    tight = sp.Eq(u, rate, evaluate=False)
    for extra in (
        (tight, at_most(rate.xreplace({index: index + 1}) + following**2, recursion), following > 0),
        (*pinned, tight),
        pinned,
        (),
    ):
        found = decide(sp.false, (*at_start, *mention, *extra), min(seconds / 8, deadline - time.monotonic()))
        if found.verdict == "refuted":
            point = {symbol: found.witness[symbol.name] for symbol in symbols}
            if broken := follow(point, u, index, recursion, goal, always):
                reason = (
                    f"From {describe(point)}, with equality in the recursion, {u} = {float(broken[u]):.6g} at "
                    f"{k} = {broken[index]}, which is above the rate's {float(value(rate, broken)):.6g}."
                )
                return Proof("refuted", reason, named(point) | {f"failing {k}": broken[index]})
    name, stage = failed[0]
    return Proof(
        "undecided",
        f"{name} is not established, and no sequence was found to break the rate. {stage.reason}",
        stage.witness,
    )


def follow(
    point: Point, u: sp.Symbol, k: sp.Symbol, recursion: sp.Expr, goal: sp.Basic, always: tuple[sp.Basic, ...]
) -> Point | None:
    """The first term that breaks the goal, in the sequence that meets the recursion with equality."""
    try:
        for _ in range(HORIZON):
            point = {**point, u: value(recursion, point), k: point[k] + 1}
            if len(str(point[u])) > LONGEST or not satisfies(point, always):
                break
            if truth(goal, point) is False:
                return point
    except (Undefined, Unsettled, ValueError):
        pass
    return None
