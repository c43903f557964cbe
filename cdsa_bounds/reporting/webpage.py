"""A report as one HTML page that needs no network."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from xml.etree import ElementTree

import ziamath
from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from cdsa_bounds.reporting.document import Section

SUBSCRIPTED = re.compile(r"\b(K(?=_T)|[fhxθR](?=_i))_([Ti])\b")


def webpage(document: Section, images: Mapping[str, bytes], footer: str) -> str:
    """`images` holds each figure's PNG by name."""
    glyphs: dict[str, str] = {}

    @cache
    def typeset(latex: str) -> Markup:
        """The formula as SVG. Its glyphs are kept aside, so that the page holds each once."""
        svg = ziamath.Latex(latex, size=16).svgxml()
        for symbol in svg.findall("symbol"):
            glyphs[symbol.attrib["id"]] = ElementTree.tostring(symbol, "unicode")
            svg.remove(symbol)
        svg.attrib |= {"role": "img", "aria-label": latex}
        return Markup(ElementTree.tostring(svg, "unicode"))

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.get_template("report.html").render(
        document=document,
        footer=footer,
        kind=lambda block: type(block).__name__,
        typeset=typeset,
        prose=lambda text: Markup(SUBSCRIPTED.sub(r"\1<sub>\2</sub>", str(escape(text)))),
        image=lambda figure: base64.b64encode(images[figure.name]).decode(),
        glyphs=lambda: Markup("".join(glyphs.values())),
    )
