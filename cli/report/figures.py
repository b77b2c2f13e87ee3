"""What the plots share. A figure is the plain data that plotly.js draws."""

import html
import math
from collections.abc import Iterable
from typing import Any

from ...controller import Interface
from ...controller.interface import LogScale

Figure = dict[str, Any]

POLICY_COLOUR = "#1f66b3"
BASELINE_COLOUR = "#e08a1e"
FAILURE_COLOUR = "#c0392b"
REFERENCE_COLOUR = "#1d7a46"
INK = "#22282f"


def plain(text: str) -> str:
    """Plotly reads tags, entities and %{fields} in a label. A user's text must show as it is."""
    return html.escape(text, quote=False).replace("%", "&#37;")


def label(name: str, unit: str) -> str:
    return plain(f"{name} ({unit})" if unit else name)


def stacked_label(name: str, unit: str) -> str:
    return plain(name) + (f"<br>({plain(unit)})" if unit else "")


def numbers(values: Iterable[float]) -> list[float | None]:
    """With no more digits than a plot can use, and gaps where JSON has no number."""
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values]


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {
        "title": {"text": title, "standoff": 8},
        "gridcolor": "#e9ecef",
        "zerolinecolor": "#ced4da",
        "linecolor": "#adb5bd",
        "showline": True,
        "automargin": True,
        "exponentformat": "e",
    } | settings


def input_axis(interface: Interface, name: str, **settings: Any) -> dict[str, Any]:
    if isinstance(interface.scales[name], LogScale):
        settings |= {"type": "log", "tickformat": "~g"}
    return axis(label(name, interface.unit(name)), **settings)


def on_panel(number: int) -> dict[str, str]:
    """What puts a trace on a panel of a grid. Panels count from 1."""
    return {"xaxis": f"x{suffix(number)}", "yaxis": f"y{suffix(number)}"}


def suffix(panel: int) -> str:
    return "" if panel == 1 else str(panel)


def figure(traces: list[dict[str, Any]], height_px: int, **layout: Any) -> Figure:
    shared = {
        "height": height_px,
        "margin": {"l": 60, "r": 20, "t": 40, "b": 50},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yref": "container", "yanchor": "top"},
    }
    return {"data": traces, "layout": shared | layout}
