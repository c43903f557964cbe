"""Ratios of polynomials. Denominators stay factored, so no gcd is ever needed and their signs stay readable."""

from collections import Counter
from dataclasses import dataclass, field

from sympy.polys.rings import PolyElement

MAX_WORK = 200_000  # products of terms in one multiplication
MAX_DEGREE = 400


class Unsupported(ValueError):
    """A formula that cannot be put to the solver. The message says why."""


def multiply(a: PolyElement, b: PolyElement) -> PolyElement:
    if len(a) * len(b) > MAX_WORK or sum(max(map(sum, p), default=0) for p in (a, b)) > MAX_DEGREE:
        raise Unsupported(f"it expands past degree {MAX_DEGREE}, or into too many terms")
    return a * b


def expand(top: PolyElement, factors: Counter[PolyElement]) -> PolyElement:
    for factor in factors.elements():
        top = multiply(top, factor)
    return top


def common_monomial(poly: PolyElement) -> tuple[int, ...]:
    return tuple(map(min, zip(*poly, strict=True)))


@dataclass(frozen=True)
class Ratio:
    top: PolyElement
    bottom: Counter[PolyElement] = field(default_factory=Counter)

    def __add__(self, other: "Ratio") -> "Ratio":
        bottom = self.bottom | other.bottom
        return Ratio(expand(self.top, bottom - self.bottom) + expand(other.top, bottom - other.bottom), bottom)

    def __neg__(self) -> "Ratio":
        return Ratio(-self.top, self.bottom)

    def __sub__(self, other: "Ratio") -> "Ratio":
        return self + -other

    def __mul__(self, other: "Ratio") -> "Ratio":
        return Ratio(multiply(self.top, other.top), self.bottom + other.bottom)

    def __pow__(self, exponent: int) -> "Ratio":
        if abs(exponent) > MAX_DEGREE:
            raise Unsupported(f"an exponent is above {MAX_DEGREE}")
        base, result = self if exponent >= 0 else self.inverse(), Ratio(self.top.ring.one)
        for _ in range(abs(exponent)):
            result *= base
        return result

    def inverse(self) -> "Ratio":
        """The reciprocal where there is one. The caller records that the numerator must not vanish."""
        ring = self.top.ring
        if not self.top:
            return self
        monomial = common_monomial(self.top)
        rest = self.top.quo_term((monomial, ring.domain.one))
        factors = Counter(dict(zip(ring.gens, monomial, strict=True))) + Counter({rest.monic(): 1})
        del factors[ring.one]
        return Ratio(expand(ring.one.quo_ground(rest.LC), self.bottom), factors)
