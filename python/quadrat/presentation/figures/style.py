"""The one look of every figure: Okabe and Ito's colour-blind safe palette, and names kept as plain text."""

from collections.abc import Callable
from functools import wraps
from io import BytesIO
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
GREY, INK = "#999999", "#222222"
PALETTE = [BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY]
POSITIVE, NEGATIVE = BLUE, VERMILION
DIVERGING, SEQUENTIAL = "RdBu", "viridis"
PAGE_WIDTH = 7.2
"""Inches: two columns of a journal page."""

STYLE: dict[Any, Any] = {
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "figure.constrained_layout.use": True,
    "font.size": 8,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "quadrat",
    "text.parse_math": False,
}

P = ParamSpec("P")
T = TypeVar("T")


def styled(draw: Callable[P, T]) -> Callable[P, T]:
    """Run a drawing function in Quadrat's style, leaving the user's own settings alone."""

    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        with matplotlib.rc_context(STYLE):
            return draw(*args, **kwargs)

    return wrapper


@styled
def rendered(figure: Figure, suffix: str) -> bytes:
    """The figure as `svg`, `pdf` or `png`, without a date, so that reruns give the same bytes."""
    buffer = BytesIO()
    undated: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    figure.savefig(buffer, format=suffix, metadata=undated.get(suffix))
    return buffer.getvalue()


class Picture(Figure):
    """A figure that shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return rendered(self, "png")


def shortened(name: object, most: int = 28) -> str:
    """A name cut to fit a label, keeping both ends."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most - 9]}…{text[-8:]}"


def panels(count: int, columns: int, height: float) -> tuple[Picture, list[Axes]]:
    """A page-wide figure with `count` panels, each row `height` inches tall."""
    columns = max(min(columns, count), 1)
    rows = max(-(-count // columns), 1)
    figure = Picture(figsize=(PAGE_WIDTH if count > 1 else 0.65 * PAGE_WIDTH, rows * height))
    return figure, [figure.add_subplot(rows, columns, position + 1) for position in range(count)]


def notice(text: str) -> Picture:
    """Stands in for a figure that has nothing to show."""
    figure = Picture(figsize=(PAGE_WIDTH, 0.5))
    figure.text(0.5, 0.5, text, ha="center", va="center", color=INK)
    return figure
