"""The page that `report LOG` writes."""

from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from ...controller import Policy
from ...hil import Recording, replay
from .figures import (
    BASELINE_COLOUR,
    FAILURE_COLOUR,
    POLICY_COLOUR,
    Figure,
    axis,
    figure,
    kept_steps,
    label,
    numbers,
    on_panel,
    suffix,
)
from .page import template

_MAX_POINTS = 8000  # in one line
_MAX_SHADES = 100
_PANEL_PX = 150


def log_page_text(recording: Recording, policy: Policy | None) -> str:
    replayed = replay(policy, recording) if policy and recording.live.any() else None
    # As `run` does, it times the loop while in control; or else the wait. The last row is a stop.
    timed = recording.live if recording.live.any() else np.ones(len(recording.live), bool)
    intervals_ms = 1e3 * np.diff(recording.time_s)[timed[1:] & timed[:-1]]
    timings = {"Latency": recording.latency_ms[timed], "Time between commands": intervals_ms}
    is_timed = recording.latency_ms.any()  # a simulated rig's own log is not
    return template("log.html.j2").render(
        recording=recording,
        summary=recording.summary,
        replayed=replayed,
        history=_history(recording, policy, replayed.commands if replayed else None),
        timings={
            name: np.percentile(values, [50, 99, 100]).tolist()
            for name, values in timings.items()
            if is_timed and len(values)
        },
        timing=_timing(recording) if is_timed else None,
        plotly_js=get_plotlyjs(),
    )


def _history(recording: Recording, policy: Policy | None, replayed: np.ndarray | None) -> Figure:
    columns, time_s = [*recording.signals, recording.command], recording.time_s
    traces = [line(time_s, column.values, place) for place, column in enumerate(columns, 1)]
    traces[-1]["line"]["shape"] = "hv"  # a command holds until the next
    shapes = _waits(recording)
    if replayed is not None:
        traces[-1] |= {"name": "logged", "showlegend": True}
        again = line(time_s, replayed, len(columns), BASELINE_COLOUR)
        again["line"] |= {"shape": "hv", "dash": "dot"}
        traces.append(again | {"name": "replayed", "showlegend": True})
    limits = {signal.name: signal.limits for signal in policy.interface.signals} if policy else {}
    for panel, column in enumerate(columns, 1):
        for limit in limits.get(column.name) or ():
            place = {"xref": "paper", "x0": 0, "x1": 1, "y0": limit, "y1": limit}
            style = {"color": FAILURE_COLOUR, "width": 1, "dash": "dot"}
            shapes.append({"type": "line", "yref": f"y{suffix(panel)}", "line": style} | place)
    return stacked(traces, [label(column.name, column.unit) for column in columns], shapes)


def _timing(recording: Recording) -> Figure:
    panels = {
        "latency (ms)": np.where(recording.latency_ms > 0, recording.latency_ms, np.nan),
        "missed deadlines": recording.missed_deadlines,
        "bad frames": recording.bad_frames,
    }
    traces = [line(recording.time_s, values, at) for at, values in enumerate(panels.values(), 1)]
    return stacked(traces, list(panels), _waits(recording))


def stacked(traces: list[dict[str, Any]], titles: list[str], shapes: list[Any]) -> Figure:
    return figure(
        traces,
        90 + _PANEL_PX * len(titles),
        grid={"rows": len(titles), "columns": 1, "pattern": "coupled", "ygap": 0.12},
        xaxis=axis("time (s)"),
        shapes=shapes,
        **{f"yaxis{suffix(panel)}": axis(title) for panel, title in enumerate(titles, 1)},
    )


def line(
    time_s: np.ndarray, values: np.ndarray, panel: int, colour: str = POLICY_COLOUR
) -> dict[str, Any]:
    rows = kept_steps(values, _MAX_POINTS)
    return {
        "x": time_s[rows].tolist(),
        "y": numbers(values[rows]),
        "yaxis": on_panel(panel)["yaxis"],
        "mode": "lines",
        "line": {"color": colour, "width": 1.3},
        "showlegend": False,
        "hoverinfo": "x+y",
    }


def _waits(recording: Recording) -> list[dict[str, Any]]:
    """A shade over each stretch in which no policy was in control."""
    changes = np.flatnonzero(np.diff(np.r_[True, recording.live, True]))
    ends_s = recording.time_s[np.minimum(changes, len(recording.live) - 1)].reshape(-1, 2)
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    shade |= {"fillcolor": "#eceef1", "line": {"width": 0}}
    return [shade | {"x0": start, "x1": end} for start, end in ends_s[:_MAX_SHADES].tolist()]
