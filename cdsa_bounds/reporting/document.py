"""A report as plain data. Every string in it is text: only the renderers know about markup."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure as Canvas


@dataclass(frozen=True)
class Math:
    latex: str


@dataclass(frozen=True)
class Badge:
    """A verdict, shown in its colour."""

    text: str

    @property
    def tone(self) -> str:
        if self.text in ("holds", "proved", "met", "confirmed"):
            return "good"
        return "bad" if self.text in ("violated", "refuted", "broken", "contradicted") else "open"


Cell = str | Math | Badge


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    canvas: Canvas


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    folded: bool = False

    def walk(self) -> Iterator["Block"]:
        for block in self.blocks:
            yield block
            if isinstance(block, Section):
                yield from block.walk()


Block = Paragraph | Bullets | Math | Table | Figure | Section


def plain(cell: Cell) -> str:
    """A cell's text, or its formula's source."""
    if isinstance(cell, Math):
        return cell.latex
    return cell.text if isinstance(cell, Badge) else cell


def number(value: float | None, digits: int = 4) -> str:
    """For reading: whole numbers in full up to a million, and a dash for none."""
    if value is None or value != value:
        return "–"
    if 1e3 <= abs(value) < 1e6:
        return f"{value:,.0f}".replace("-", "−")
    mantissa, _, exponent = f"{value:.{digits}g}".partition("e")
    return (mantissa + (f"e{int(exponent)}" if exponent else "")).replace("-", "−").replace("inf", "∞")


def interval(ends: tuple[float, float] | None) -> str:
    return "–" if ends is None else f"{number(ends[0])} to {number(ends[1])}"


def listing(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
