"""Tables and the errata as LaTeX. They need amsmath, amssymb, booktabs, graphicx and longtable."""

import re

from pylatexenc.latexencode import UnicodeToLatexEncoder

from cdsa_bounds.reporting.document import Block, Cell, Math, Paragraph, Section, Table, plain

PREAMBLE = r"""% Written by cdsa-bounds.
\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,amssymb,booktabs,graphicx,longtable}
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.5em}
\sloppy
"""
ACCENTS = {"\u0302": "hat", "\u0304": "bar", "\u0303": "tilde"}
OTHERS = {"ᵀ": r"\ensuremath{^\top}"}
PROSE = 26  # characters from which a column wraps

_encode = UnicodeToLatexEncoder(
    unknown_char_policy=lambda char: OTHERS.get(char, f"U+{ord(char):04X}"), unknown_char_warning=False
).unicode_to_latex


def standalone(document: Section) -> str:
    return f"{PREAMBLE}\\begin{{document}}\n{latex(document)}\n\\end{{document}}\n"


def latex(block: Block, level: int = 0) -> str:
    match block:
        case Paragraph(words):
            return text(words)
        case Math(formula):
            return "\\[" + _fitted(formula) + "\\]"
        case Table():
            return _table(block)
        case Section(title, blocks):
            return "\n\n".join(
                [f"\\{'sub' * min(level, 2)}section*{{{text(title)}}}", *(latex(b, level + 1) for b in blocks)]
            )
    raise TypeError(f"a {type(block).__name__} has no LaTeX form")


def text(words: str) -> str:
    """Any text, as LaTeX that prints it."""
    pieces = re.split(f"(.[{''.join(ACCENTS)}])", " ".join(words.split()))
    return "".join(
        rf"\ensuremath{{\{ACCENTS[piece[1]]}{{\text{{{_encode(piece[0])}}}}}}}" if index % 2 else _encode(piece)
        for index, piece in enumerate(pieces)
    )


def _table(table: Table) -> str:
    """Columns of prose or formulas share the width that the short ones leave."""
    lengths = [max(len(plain(cell)) for cell in column) for column in zip(table.columns, *table.rows, strict=True)]
    wraps = [length > PROSE for length in lengths]
    taken = sum(0.025 + (0 if wrap else 0.0105 * length) for wrap, length in zip(wraps, lengths, strict=True))
    share = max(1 - taken, 0.3) / max(sum(wraps), 1)
    layout = "".join(rf"p{{{share:.2f}\linewidth}}" if wrap else "l" for wrap in wraps)
    head, *body = ("{}" + " & ".join(map(_cell, row)) + r" \\" for row in (table.columns, *table.rows))
    lines = [rf"\begin{{longtable}}{{{layout}}}", rf"\caption{{{text(table.caption)}}} \\", r"\toprule", head]
    return "\n".join([r"{\small", *lines, r"\midrule", r"\endhead", *body, r"\bottomrule", r"\end{longtable}}", ""])


def _cell(cell: Cell) -> str:
    return _fitted(cell.latex) if isinstance(cell, Math) else text(plain(cell))


def _fitted(formula: str) -> str:
    """The formula, shrunk if it is wider than the line."""
    return rf"\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{$\displaystyle {formula}$}}"
