"""A chain of constants, seen as definitions that a proof may unfold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.bounds.constants import Chain, overridden
from cdsa_bounds.verification.proofs.notation import at_most

# What is proved of a constant before it is used, beyond the sign that its symbol declares.
RANGES = {s.K1: (at_most(s.K, s.K1),), s.epsilon: (at_most(s.epsilon, 1), sp.Or(s.L_theta <= 0, s.epsilon > 0))}


@dataclass(frozen=True, eq=False)
class Definitions:
    constants: Chain

    def __contains__(self, symbol: sp.Basic) -> bool:
        return symbol in self.constants

    def __getitem__(self, symbol: sp.Symbol) -> sp.Expr:
        return self.constants[symbol].formula

    def replacing(self, formulas: Mapping[sp.Symbol, sp.Expr]) -> "Definitions":
        return Definitions(overridden(self.constants, formulas)) if formulas else self

    @cached_property
    def beneath(self) -> dict[sp.Symbol, set[sp.Symbol]]:
        """Each constant with all those that its formula reaches."""
        found: dict[sp.Symbol, set[sp.Symbol]] = {}
        for symbol in self.constants:
            found[symbol] = {symbol}.union(*(found[used] for used in self[symbol].free_symbols if used in self))
        return found

    def within(self, symbols: Iterable[sp.Symbol]) -> list[sp.Symbol]:
        """The constants among `symbols`, each after those that it uses."""
        present = set(symbols)
        return [symbol for symbol in self.constants if symbol in present]

    def agrees(self, other: "Definitions", symbols: Iterable[sp.Symbol]) -> bool:
        """Whether `symbols` mean the same in both chains."""
        reached = set().union(*(d.beneath[c] for d in (self, other) for c in d.within(symbols)))
        return self is other or all(c in self and c in other and self[c] == other[c] for c in reached)

    def is_whole(self, expr: sp.Expr) -> bool:
        """Whether `expr` is an integer by its form."""
        if expr in self:
            return self.is_whole(self[expr])
        if isinstance(expr, sp.Add | sp.Mul | sp.Max | sp.Min) or (
            expr.is_Pow and expr.exp.is_Integer and expr.exp > 0
        ):
            return all(map(self.is_whole, expr.args))
        return bool(expr.is_integer) or expr == s.n or isinstance(expr, sp.ceiling | sp.floor)
