"""The page that `report LOG` writes."""

from typing import Any

import numpy as np

from ...controller import Policy
from ...controller.policy import as_rows
from ...hil import Recording
from ...hil.logs import replay
from .clips import log_clips
from .figures import BASELINE_COLOUR, Figure, label
from .motion import animation_of, cost_of
from .rendering import render
from .timelines import limit_line, line, reference_line, stacked

_MAX_SHADES = 100


def log_page_text(recording: Recording, policy: Policy | None) -> str:
    replayed = replay(policy, recording) if policy and recording.live.any() else None
    # As `run` does, it times the loop while in control; or else the wait. The last row is a stop.
    timed = recording.live if recording.live.any() else np.ones(len(recording.live), bool)
    intervals_ms = 1e3 * np.diff(recording.time_s)[timed[1:] & timed[:-1]]
    timings = {"Latency": recording.latency_ms[timed], "Time between commands": intervals_ms}
    is_timed = recording.latency_ms.any()  # a simulated rig's own log is not
    return render(
        "log.html.j2",
        recording=recording,
        summary=recording.summary,
        replayed=replayed,
        animation=policy
        and animation_of(policy, cost_of(policy), log_clips(recording, policy.interface)),
        history=_history(recording, policy, replayed.commands if replayed else None),
        timings={
            name: np.percentile(values, [50, 99, 100]).tolist()
            for name, values in timings.items()
            if is_timed and len(values)
        },
        timing=_timing(recording) if is_timed else None,
    )


def _history(recording: Recording, policy: Policy | None, replayed: np.ndarray | None) -> Figure:
    """Only a policy knows the limits, the angles, and which signal follows a reference."""
    time_s, interface = recording.time_s, policy and policy.interface
    known = {signal.name: signal for signal in interface.signals} if interface else {}
    logged = [column.name for column in recording.signals]
    references = interface.references if interface else ()
    followed = {item.name: logged.index(item.of) + 1 for item in references if item.of in logged}
    apart = [column for column in recording.references if column.name not in followed]
    columns = [*recording.signals, *apart, *recording.commands]
    again = {}
    if interface and replayed is not None:
        again = dict(zip(interface.command_names, as_rows(replayed).T, strict=True))
    traces, shapes = [], _waits(recording)
    for panel, (name, _, values) in enumerate(columns, 1):
        signal = known.get(name)
        traces.append(line(time_s, values, panel, wrap=signal.wrap if signal else None))
        if signal and signal.limits:
            shapes += [limit_line(signal.reduced(limit), panel) for limit in signal.limits]
        if panel > len(logged):
            traces[-1]["line"]["shape"] = "hv"  # it holds until the next
        if name in again:
            traces.append(line(time_s, again[name], panel, BASELINE_COLOUR))
            traces[-1]["line"] |= {"shape": "hv", "dash": "dot"}
            for trace, word in zip(traces[-2:], ("logged", "replayed"), strict=True):
                trace |= {
                    "name": word,
                    "legendgroup": word,
                    "showlegend": name == next(iter(again)),
                }
    traces += [
        reference_line(time_s, column.values, followed[column.name], column.name)
        for column in recording.references
        if column.name in followed
    ]
    return stacked(traces, [label(column.name, column.unit) for column in columns], shapes)


def _timing(recording: Recording) -> Figure:
    panels = {
        "latency (ms)": np.where(recording.latency_ms > 0, recording.latency_ms, np.nan),
        "missed deadlines": recording.missed_deadlines,
        "bad frames": recording.bad_frames,
    }
    traces = [line(recording.time_s, values, at) for at, values in enumerate(panels.values(), 1)]
    return stacked(traces, list(panels), _waits(recording))


def _waits(recording: Recording) -> list[dict[str, Any]]:
    """A shade over each stretch in which no policy was in control."""
    changes = np.flatnonzero(np.diff(np.r_[True, recording.live, True]))
    ends_s = recording.time_s[np.minimum(changes, len(recording.live) - 1)].reshape(-1, 2)
    shade = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    shade |= {"fillcolor": "#eceef1", "line": {"width": 0}}
    return [shade | {"x0": start, "x1": end} for start, end in ends_s[:_MAX_SHADES].tolist()]
