"""What the plots over time share: panels in a stack, thinned lines, and limits."""

from itertools import pairwise
from typing import Any

import numpy as np

from ...controller import Signal
from ...controller.jit import Floats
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
_NEAR_FRACTION = 0.25  # of the span of its limits that a signal must use for them to be in view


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
    finite = np.nan_to_num(values, posinf=0, neginf=0)
    turns = np.cumsum(np.rint(np.diff(finite, prepend=finite[:1]) / (wrap or np.inf)))
    gaps = np.flatnonzero(np.diff(turns[rows])) + 1
    # Thinning can leave a point between two gaps, which only a dot shows.
    dots = {"mode": "lines+markers", "marker": {"size": 2}}
    return {
        "x": np.insert(time_s[rows], gaps, time_s[rows[gaps]]).round(9).tolist(),
        "y": numbers(np.insert(values[rows], gaps, np.nan)),
        "yaxis": on_panel(panel)["yaxis"],
        "mode": "lines",
        "line": {"color": colour, "width": 1.3},
        "showlegend": False,
        "hoverinfo": "x+y",
    } | (dots if len(gaps) and len(rows) < len(values) else {})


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


def limits_in_view(signal: Signal, values: Floats) -> list[float]:
    """Limits that are far away would flatten the response."""
    assert signal.limits
    limits, values = [*map(signal.reduced, signal.limits)], values[np.isfinite(values)]
    near = _NEAR_FRACTION * np.ptp(signal.arc(signal.limits))
    if not len(values) or np.ptp(values) >= near:
        return limits
    return [limit for limit in limits if np.abs(values - limit).min() < near / 2]


def kept_steps(values: np.ndarray, most: int) -> np.ndarray:
    """All steps, or else the ends and each stretch's lowest and highest, so no peak is lost."""
    if len(values) <= most:
        return np.arange(len(values))
    kept, values = [0, len(values) - 1], np.nan_to_num(values)
    for start, end in pairwise(np.linspace(0, len(values), most // 2).astype(int)):
        kept += [start + values[start:end].argmin(), start + values[start:end].argmax()]
    return np.unique(kept)
