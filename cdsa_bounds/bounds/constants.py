"""Both chains of constants, and their values for given inputs."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sympy as sp

from cdsa_bounds.bounds import common, printed, repaired
from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.bounds.statements import Constant, Form
from cdsa_bounds.errors import InputError

DIGITS = 50  # of an irrational value; a rational one stays exact, so that a ceiling is never off by one

Chain = Mapping[sp.Symbol, Constant]


def chain(constants: Iterable[Constant]) -> Chain:
    """The constants by symbol, each after those that it uses. A later definition replaces an earlier one."""
    defined = {constant.symbol: constant for constant in constants}
    uses = {symbol: sorted(defined.keys() & c.formula.free_symbols, key=str) for symbol, c in defined.items()}
    return {symbol: defined[symbol] for symbol in TopologicalSorter(uses).static_order()}


def overridden(constants: Chain, formulas: Mapping[sp.Symbol, sp.Expr]) -> Chain:
    """The chain with these formulas in place of its own."""
    try:
        changed = (replace(constants[symbol], formula=sp.S(formula)) for symbol, formula in formulas.items())
        return chain([*constants.values(), *changed])
    except CycleError as error:
        raise InputError(f"override: {' → '.join(map(str, error.args[1]))} is circular; break the cycle") from None


CONSTANTS: dict[Form, Chain] = {
    "printed": chain(common.CONSTANTS + printed.CONSTANTS),
    "repaired": chain(common.CONSTANTS + repaired.CONSTANTS),
}


def evaluate(
    constants: Chain,
    inputs: Mapping[sp.Symbol, sp.Rational],
    agents: Iterable[tuple[sp.Rational, sp.Rational]] = (),
) -> dict[sp.Symbol, sp.Expr]:
    """The inputs, and the value of each constant that they define.

    `agents` holds each agent's (A2_i, B2_i) for (27). Without it the agents share A2 and B2 equally.

    >>> evaluate(CONSTANTS["repaired"], dict.fromkeys(s.INPUTS, sp.S.One) | {s.beta: 3, s.rho: 0})[s.K]
    18
    """
    values = dict(inputs)
    shares = Counter(agents) or {(values[s.A2] / values[s.n], values[s.B2] / values[s.n]): values[s.n]}

    def over_agents(term: sp.Expr) -> sp.Expr:
        return sp.Add(*(count * term.xreplace({**values, s.A2_i: a, s.B2_i: b}) for (a, b), count in shares.items()))

    for symbol, constant in constants.items():
        if symbol == s.K_T and values[s.C1].is_zero:
            continue
        value = constant.formula.replace(printed.SumOverAgents, over_agents).xreplace(values)
        values[symbol] = value if value.is_Rational else value.evalf(DIGITS)
    return values
