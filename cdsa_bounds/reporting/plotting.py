"""The look of every figure: one column wide, in colours and dashes that stay apart without colour vision."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from PIL import Image

# The palette of Okabe and Ito.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, _, BLACK = PALETTE = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000",
)  # fmt: skip
GREY = "#777777"
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^Dvx+"
COLUMN = 3.4  # inches
DPI = 300

STYLE: dict[Any, Any] = {
    "font.family": "STIXGeneral",  # it comes with Matplotlib, and matches the usual type of papers
    "mathtext.fontset": "stix",
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.usetex": False,
}


@contextmanager
def styled() -> Iterator[None]:
    """Figures are made and saved inside this, which leaves the user's own Matplotlib settings alone."""
    with mpl.rc_context(STYLE), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph|Data has no positive values")
        yield


def log_axes(x_label: str, y_label: str, y_scale: str = "log") -> Axes:
    axes = Figure(figsize=(COLUMN, 2.4)).add_axes((0.18, 0.19, 0.79, 0.78))
    axes.set(xscale="log", yscale=y_scale, xlabel=x_label, ylabel=y_label)
    for axis in (axes.xaxis, axes.yaxis) if y_scale == "log" else (axes.xaxis,):
        axis.set(major_locator=LogLocator(numticks=7), minor_locator=NullLocator())
    return axes


def line(axes: Axes, x: np.ndarray, y: np.ndarray, label: str, **style: Any) -> None:
    """Plots the points that logarithmic axes can show, if there are any."""
    shown = (x > 0) & (y > 0) & (y < 1e100)
    if shown.any():
        marker: dict[str, Any] = {"marker": "o", "markersize": 2.5} if shown.sum() < 8 else {}
        axes.plot(x[x > 0], np.where(shown, y, np.nan)[x > 0], label=label.replace("$", r"\$"), **marker | style)


def nth_style(index: int) -> dict[str, Any]:
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": DASHES[index % len(DASHES)]}


def finished(axes: Axes) -> Figure:
    """The figure, grown downwards to hold the legend, with at least two labelled ticks on each logarithmic axis."""
    figure, labels = axes.figure, axes.get_legend_handles_labels()[1]
    assert isinstance(figure, Figure)
    for scale, (low, high), set_limits in (
        (axes.get_xscale(), axes.get_xlim(), axes.set_xlim),
        (axes.get_yscale(), axes.get_ylim(), axes.set_ylim),
    ):
        if scale == "log" and high < 100 * low:
            set_limits(10 ** np.floor(np.log10(low)), 10 ** np.ceil(np.log10(high)))
    if labels:
        columns = 2 if max(map(len, labels)) <= 27 else 1
        plot, legend = figure.get_figheight(), 0.06 + 0.17 * -(-len(labels) // columns)
        left, bottom, width, height = axes.get_position().bounds
        figure.set_figheight(plot + legend)
        axes.set_position((left, (bottom * plot + legend) / (plot + legend), width, height * plot / (plot + legend)))
        figure.legend(loc="lower center", ncols=columns, borderaxespad=0.1, columnspacing=1.0, handlelength=2.4)
    return figure


def png(figure: Figure) -> bytes:
    """With a palette of its own, which makes the file a third of the size."""
    figure.savefig(raw := io.BytesIO(), format="png", dpi=DPI, pil_kwargs={"compress_level": 0})
    image = Image.open(raw).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE)
    palette = np.array(image.getpalette())
    image.putpalette(np.where(palette > 250, 255, palette).tolist())  # quantising greys the paper
    image.save(small := io.BytesIO(), "png", dpi=(DPI, DPI))
    return small.getvalue()


def pdf(figure: Figure) -> bytes:
    figure.savefig(file := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return file.getvalue()
