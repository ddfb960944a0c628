"""The common style of the report's figures, and their conversion to inline SVG."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# The Okabe-Ito palette, which is distinguishable with every common form of color blindness.
BLUE = "#0072B2"
ORANGE = "#D55E00"
GREEN = "#009E73"
PURPLE = "#CC79A7"

GRAY = "#6B6B6B"
FONT_SIZE = 9.5  # in points

_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, PURPLE]})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.formatter.limits": (-4, 6),
    "font.size": FONT_SIZE,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, so every script is supported
    "svg.hashsalt": "cuvee",  # makes the SVG element IDs deterministic
    "text.parse_math": False,  # a "$" in a column name is literal
    "text.usetex": False,
}
_style_lock = threading.RLock()  # matplotlib's rcParams are global to the process


@contextmanager
def use_plot_style() -> Iterator[None]:
    """Apply the style for the duration of the block, in one thread at a time."""
    with _style_lock, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


@contextmanager
def create_figure(x_label: str, y_label: str, width: float = 4.6, height: float = 3.3) -> Iterator[tuple[Figure, Axes]]:
    """Yield a styled figure and its axes, without registering it with pyplot. `width` and `height` are in inches."""
    with use_plot_style():
        figure = Figure((width, height), layout="tight")
        axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
        axes.locator_params(nbins=5)
        yield figure, axes


def to_svg(figure: Figure) -> str:
    """Return `figure` as an `<svg>` element, without an XML prolog or metadata."""
    buffer = io.StringIO()
    with use_plot_style():
        figure.savefig(buffer, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = buffer.getvalue()
    return svg[svg.index("<svg") :]
