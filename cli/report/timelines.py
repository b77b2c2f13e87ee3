"""What the plots over time share: panels in a stack, thinned lines, and limits."""

from itertools import pairwise
from typing import Any

import numpy as np

from .figures import (
    FAILURE_COLOUR,
    POLICY_COLOUR,
    REFERENCE_COLOUR,
    Figure,
    axis,
    figure,
    numbers,
    on_panel,
    plain,
    suffix,
)

_MAX_POINTS = 8000  # in one line of a log


def stacked(
    traces: list[dict[str, Any]], titles: list[str], shapes: list[Any], panel_px: int = 150
) -> Figure:
    return figure(
        traces,
        90 + panel_px * len(titles),
        grid={"rows": len(titles), "columns": 1, "pattern": "coupled", "ygap": 0.12},
        xaxis=axis("time (s)"),
        shapes=shapes,
        **{f"yaxis{suffix(panel)}": axis(title) for panel, title in enumerate(titles, 1)},
    )


def line(
    time_s: np.ndarray,
    values: np.ndarray,
    panel: int,
    colour: str = POLICY_COLOUR,
    wrap: float | None = None,
    most: int = _MAX_POINTS,
) -> dict[str, Any]:
    """An angle's line has a gap where it crosses the seam."""
    rows = kept_steps(values, most)
    jumps = np.abs(np.diff(np.nan_to_num(values[rows], posinf=0, neginf=0))) > (wrap or np.inf) / 2
    gaps = np.flatnonzero(jumps & (np.diff(rows) == 1)) + 1
    return {
        "x": np.insert(time_s[rows], gaps, time_s[rows[gaps]]).round(9).tolist(),
        "y": numbers(np.insert(values[rows], gaps, np.nan)),
        "yaxis": on_panel(panel)["yaxis"],
        "mode": "lines",
        "line": {"color": colour, "width": 1.3},
        "showlegend": False,
        "hoverinfo": "x+y",
    }


def reference_line(
    time_s: np.ndarray, values: np.ndarray, panel: int, name: str, most: int = _MAX_POINTS
) -> dict[str, Any]:
    """On the panel of the signal that is to follow it."""
    trace = line(time_s, values, panel, REFERENCE_COLOUR, most=most)
    trace["line"] |= {"shape": "hv", "dash": "dash"}
    return trace | {"name": plain(name), "showlegend": True}


def limit_line(limit: float, panel: int) -> dict[str, Any]:
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
    style = {"color": FAILURE_COLOUR, "width": 1, "dash": "dash"}
    return across | {"yref": f"y{suffix(panel)}", "y0": limit, "y1": limit, "line": style}


def kept_steps(values: np.ndarray, most: int) -> np.ndarray:
    """All steps, or else the ends and each stretch's lowest and highest, so no peak is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    kept, values = [0, len(values) - 1], np.nan_to_num(values)
    for start, end in pairwise(np.linspace(0, len(values), most // 2).astype(int)):
        kept += [start + values[start:end].argmin(), start + values[start:end].argmax()]
    return np.unique(kept)
