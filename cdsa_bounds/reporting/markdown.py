"""A report as Markdown, for a git host."""

import html
import re

from cdsa_bounds.reporting.document import Badge, Block, Bullets, Cell, Figure, Math, Paragraph, Section, Table


def markdown(block: Block, level: int = 1) -> str:
    match block:
        case Paragraph(text):
            return _text(text)
        case Bullets(items):
            return "\n".join(f"- {_text(item)}" for item in items)
        case Math(latex):
            return f"```math\n{latex}\n```"
        case Figure(name, caption, canvas):
            width = round(125 * canvas.get_figwidth())
            return f'<img src="figures/{name}.png" width="{width}" alt="{html.escape(caption)}">\n\n{_text(caption)}'
        case Table(_, caption, columns, rows):
            lines = [[_text(column) for column in columns], ["---"] * len(columns), *(map(_cell, row) for row in rows)]
            return f"{_text(caption)}\n\n" + "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
        case Section(title, blocks, folded):
            body = "\n\n".join(markdown(inner, level + 1) for inner in blocks)
            if folded:
                return f"<details><summary>{html.escape(title)}</summary>\n\n{body}\n\n</details>"
            return f"{'#' * level} {_text(title)}\n\n{body}"


def _cell(cell: Cell) -> str:
    match cell:
        case Math(latex):
            return "$`" + latex.replace("|", r"\vert ") + "`$"
        case Badge(text):
            return f"**{text}**" if cell.tone == "bad" else text
    return _text(cell)


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$#&~]", r"\\\g<0>", " ".join(text.split()))
