"""Figures, colours and text, as every plot uses them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyglm.errors import PyglmError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, YELLOW, BLACK = "#E69F00", "#56B4E9", "#F0E442", "#000000"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK, YELLOW)
GREY = "#666666"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": ":"}
"""The style of a reference line."""

_LONGEST_NAME = 48


def new_figure(width: float, height: float, layout: str = "constrained") -> "Figure":
    try:
        from matplotlib import pyplot

        from pyglm.plots import figure
    except ImportError as error:
        raise PyglmError(
            'plots need matplotlib. Run pip install matplotlib, or pip install ".[plot]" in a '
            "clone of pyglm."
        ) from error
    return pyplot.figure(figsize=(width, height), layout=layout, FigureClass=figure.Figure)


def panel(ax: "Axes | None", width: float = 6.0, height: float = 4.2) -> "Axes":
    """The caller's axes, or those of a new figure."""
    if ax is None:
        return new_figure(width, height).add_subplot()
    if not hasattr(ax, "xaxis"):
        raise PyglmError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def plain(text: object) -> str:
    """Text that matplotlib shows as it is, not as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def short(name: object) -> str:
    """A name cut to a length that leaves room for the picture."""
    text = str(name)
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def label(ax: "Axes", x: str, y: str, title: str = "") -> None:
    ax.set_xlabel(plain(x))
    ax.set_ylabel(plain(y))
    if title:
        ax.set_title(plain(title), fontsize="medium", y=1.0)


def legend(ax: "Axes", entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """Texts are set afterwards, because matplotlib drops a label that starts with an underscore."""
    handles = [handle for handle, _ in entries]
    drawn = ax.legend(handles, [" "] * len(handles), fontsize="small", **options)
    for text, (_, name) in zip(drawn.get_texts(), entries, strict=True):
        text.set_text(plain(name))


def percent(level: float) -> str:
    return f"{100 * level:g}%"
