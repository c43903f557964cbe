"""Formal linear algebra for one step of Algorithm 1.

A vector stacks one random row for each agent, and its norm is the root mean square over agents and outcomes. To
the solver a norm or an inner product is only a symbol; `facts` holds all that relates one to another.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import sympy as sp

from cdsa_bounds.bounds import symbols as s
from cdsa_bounds.verification.proofs.notation import NEXT, B1_i, latex, symbol

Kind = Literal["state", "optimum", "noise", "next", "gradient", "mean", "mixed"]


@dataclass(frozen=True)
class Atom:
    kind: Kind
    letter: str  # x or theta
    tex: str = field(compare=False)
    operands: tuple["Vector", ...] = ()
    row: bool = False  # one agent's row, which has no average

    @cached_property
    def root(self) -> Kind:
        """Its kind before any averaging or mixing."""
        return self.operands[0].terms[0][0].root if self.kind in ("mean", "mixed") else self.kind

    @property
    def shared(self) -> bool:
        """Whether all agents hold the same row."""
        if self.row:
            raise TypeError("one agent's row cannot be averaged or mixed")
        return self.kind in ("optimum", "mean")

    @property
    def centred(self) -> bool:
        """Whether its rows sum to zero, as the gradients do at the optimum."""
        optimal = all([(atom.kind, c) for atom, c in v.terms] == [("optimum", 1)] for v in self.operands)
        return self.kind == "mixed" or (self.kind == "gradient" and optimal)


@dataclass(frozen=True)
class Vector:
    terms: tuple[tuple[Atom, sp.Expr], ...] = ()

    @staticmethod
    def of(atom: Atom) -> "Vector":
        return Vector(((atom, sp.S.One),))

    @staticmethod
    def sum(terms: Iterable[tuple[Atom, sp.Expr]]) -> "Vector":
        totals: dict[Atom, sp.Expr] = {}
        for atom, coefficient in terms:
            totals[atom] = totals.get(atom, 0) + coefficient
        if len({(atom.letter, atom.row) for atom in totals}) > 1:
            raise TypeError("vectors of different shapes cannot be added")
        order = ("next", "state", "optimum", "gradient", "noise")
        atoms = sorted(totals, key=lambda a: (order.index(a.root), a.kind == "mean", a.tex))
        return Vector(tuple((atom, total) for atom in atoms if (total := totals[atom].expand()) != 0))

    def __add__(self, other: "Vector") -> "Vector":
        return Vector.sum(self.terms + other.terms)

    def __sub__(self, other: "Vector") -> "Vector":
        return self + other * -1

    def __mul__(self, factor: sp.Expr) -> "Vector":
        if not sp.S(factor).is_polynomial():
            raise TypeError("a coefficient must be a polynomial, so that it is defined everywhere")
        return Vector.sum((atom, factor * coefficient) for atom, coefficient in self.terms)

    def mapped(self, image: Callable[[Atom], "Vector"]) -> "Vector":
        return Vector.sum((new, c * d) for atom, c in self.terms for new, d in image(atom).terms)

    @property
    def mean(self) -> "Vector":
        """Every row replaced by the average of the rows."""

        def image(a: Atom) -> Vector:
            if a.shared or a.centred:
                return Vector.of(a) if a.shared else Vector()
            return Vector.of(Atom("mean", a.letter, rf"\overline{{{a.tex}}}", (Vector.of(a),)))

        return self.mapped(image)

    @property
    def deviation(self) -> "Vector":
        return self - self.mean

    @property
    def mixed(self) -> "Vector":
        """(W − 11ᵀ/n) times the vector. As W is doubly stochastic, this removes what is shared and has mean zero."""
        return self.mapped(
            lambda a: Vector() if a.shared else Vector.of(Atom("mixed", a.letter, f"(W-J){a.tex}", (Vector.of(a),)))
        )

    @property
    def tex(self) -> str:
        parts = []
        for atom, c in self.terms:
            sign, size = ("-", -c) if c.could_extract_minus_sign() else ("+", c)
            parts.append(f"{sign} {'' if size == 1 else f'({latex(size)})' if size.is_Add else latex(size)} {atom.tex}")
        return " ".join(" ".join(parts).split()).removeprefix("+ ")


@dataclass(frozen=True)
class Side:
    """The problem in x or the one in θ, for all agents at once or for agent i alone."""

    letter: Literal["x", "theta"]
    U: sp.Symbol
    V: sp.Symbol
    T: sp.Symbol
    step: sp.Symbol
    low: sp.Symbol
    high: sp.Symbol
    sigma2: sp.Symbol
    M: sp.Symbol
    A: sp.Symbol
    B: sp.Symbol
    learnt: "Side | None" = None  # the side that supplies the parameter
    row: bool = False

    def atom(self, kind: Kind, tex: str, *operands: Vector) -> Vector:
        return Vector.of(Atom(kind, self.letter, tex, operands, self.row))

    @property
    def tex(self) -> str:
        return "x" if self.learnt else r"\theta"

    @property
    def index(self) -> str:
        return "_i" if self.row else ""

    @cached_property
    def state(self) -> Vector:
        return self.atom("state", self.tex + self.index)

    @cached_property
    def optimum(self) -> Vector:
        return self.atom("optimum", self.tex + "_*")

    @cached_property
    def next(self) -> Vector:
        return self.atom("next", f"{self.tex}{self.index}(k+1)")

    @cached_property
    def noise(self) -> Vector:
        """The sampled gradient less the true one."""
        return self.atom("noise", (r"\xi" if self.learnt else r"\zeta") + self.index)

    def gradient(self, point: Vector, parameter: Vector | None = None) -> Vector:
        """The true gradients at `point`. The parameter is each agent's current θ unless another is given."""
        operands = (point, parameter or self.learnt.state) if self.learnt else (point,)
        name = (r"\nabla f" if self.learnt else r"\nabla h") + self.index
        return self.atom("gradient", f"{name}({', '.join(v.tex for v in operands)})", *operands)

    @cached_property
    def error(self) -> Vector:
        return self.state - self.optimum

    @cached_property
    def slope(self) -> Vector:
        return self.gradient(self.state)

    @cached_property
    def sampled(self) -> Vector:
        return self.slope + self.noise

    @cached_property
    def heterogeneity(self) -> Vector:
        return self.gradient(self.optimum, self.learnt.optimum if self.learnt else None)

    @cached_property
    def bias(self) -> Vector:
        """What the error in θ adds to the gradients at the optimum."""
        return self.gradient(self.optimum) - self.heterogeneity


FOR_THETA = (s.U2, s.V2, s.T2, s.gamma, s.nu, s.C, s.sigma2_theta, s.M_theta, s.A2, s.B2)
FOR_X = (s.U1, s.V1, s.mse, s.alpha, s.mu, s.L, s.sigma2_x, s.M_x, s.A1, s.B1)
THETA = Side("theta", *FOR_THETA)
X = Side("x", *FOR_X, learnt=THETA)
THETA_I = Side("theta", *FOR_THETA, row=True)
X_I = Side("x", *FOR_X, learnt=THETA_I, row=True)

# The definitions (19)–(20) and those of Lemma 4.2.1.
NAMED: dict[Vector, sp.Expr] = {Vector(): sp.S.Zero, X_I.heterogeneity: sp.sqrt(B1_i)}
for side in (X, THETA):
    NAMED[side.heterogeneity] = sp.sqrt(side.B / s.n)
    for error, when in ((side.error, {}), (side.next - side.optimum, NEXT)):
        NAMED[error] = sp.sqrt(side.T).xreplace(when)
        NAMED[error.mean] = sp.sqrt(side.U).xreplace(when)
        NAMED[error.deviation] = sp.sqrt(side.V / s.n).xreplace(when)

OPERANDS: dict[sp.Symbol, tuple[Vector, ...]] = {}  # of each norm and inner product


def measure(tex: str, operands: tuple[Vector, ...], **assumptions: bool) -> sp.Symbol:
    name = re.sub(r"\\(left|right)?", "", tex.replace(r"\|", "‖").replace(r"\langle", "⟨").replace(r"\rangle", "⟩"))
    new = symbol(name, tex, **assumptions)
    if OPERANDS.setdefault(new, operands) != operands:
        raise ValueError(f"two different quantities are written {tex}")
    return new


def norm(v: Vector) -> sp.Expr:
    if v.terms and v.terms[0][1].could_extract_minus_sign():
        v *= -1
    return NAMED[v] if v in NAMED else measure(rf"\left\|{v.tex}\right\|", (v,))


def inner(u: Vector, v: Vector) -> sp.Expr:
    return measure(rf"\left\langle {u.tex},\, {v.tex}\right\rangle", (u, v), real=True)
