"""Plots of single episodes, with the policy and the baseline on the same noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import Command, Policy, Signal
from ...controller.jit import Floats
from ...controller.policy import frozen_agent
from ...sim import Evaluation, Task, Trace
from .figures import (
    BASELINE_COLOUR,
    FAILURE_COLOUR,
    POLICY_COLOUR,
    Figure,
    axis,
    figure,
    numbers,
    plain,
    stacked_label,
    suffix,
)
from .timelines import kept_steps, limit_line, limits_in_view, line, reference_line

MAX_POINTS = 3000  # in one line
_PANEL_PX = 125
_CLOSE_STEPS = 120
_LOG_AXIS = {"type": "log", "tickformat": "~g", "nticks": 5}
_CHATTER_FRACTION = 0.25  # of its span that a command moves in a mean step


@dataclass(frozen=True)
class Response:
    title: str
    episode: int
    trace: Trace  # the policy's
    figure: Figure


def responses(policy: Policy, evaluation: Evaluation) -> tuple[Response, Response]:
    """The median episode and the worst. Any failure is worse than any cost, an early one most."""
    task, outcomes = evaluation.task, evaluation.outcomes
    simulator = task.simulator(evaluation.seed)
    ranked = np.lexsort((outcomes.cost, -outcomes.steps * outcomes.failed, outcomes.failed))

    def response(title: str, episode: int) -> Response:
        trace = simulator.trace(frozen_agent(policy), episode)
        runs = [("policy", POLICY_COLOUR, trace)]
        if task.baseline is not None:
            theirs = simulator.trace(task.baseline.agent.copy(), episode)
            runs.insert(0, (plain(task.baseline.name), BASELINE_COLOUR, theirs))
        return Response(title, episode, trace, _figure(task, runs))

    return (
        response("A typical episode", int(ranked[(len(ranked) - 1) // 2])),
        response("The worst episode", int(ranked[-1])),
    )


def _figure(task: Task, runs: list[tuple[str, str, Trace]]) -> Figure:
    """A panel for each signal, with its references; for each command; and for the cost."""
    interface, count = task.interface, len(task.interface.signals)
    panels = [*interface.signals, *interface.commands, None]
    longest = max((trace for _, _, trace in runs), key=lambda trace: len(trace.costs))
    time_s = np.arange(len(longest.costs)) * interface.period_s
    columns = [[*t.signals.T[:count], *t.command_rows.T, t.costs] for _, _, t in runs]
    lines, shapes, notes, axes = [], [], [], {}
    for panel, item in enumerate(panels, 1):
        shown = [run[panel - 1] for run in columns]
        is_pulse = task.is_scheduler and isinstance(item, Command)
        for (name, colour, trace), values in zip(runs, shown, strict=True):
            drawn = _line(time_s, values, panel, colour, item, trace.failed)
            if is_pulse:
                drawn |= _measurements(values, interface.period_s, colour, name == "policy")
            lines.append(drawn | {"name": name, "legendgroup": name, "showlegend": panel == 1})
        title = (
            stacked_label(item.name, item.unit)
            if item
            else stacked_label("cost", task.file.cost.unit)
        )
        axes[f"yaxis{suffix(panel)}"] = axis(title, **_scale(item, is_pulse))
        if isinstance(item, Signal) and item.limits:
            notes.append(_note("limits {:.4g} to {:.4g}".format(*item.limits), panel))
            shapes += [limit_line(at, panel) for at in limits_in_view(item, np.concatenate(shown))]
        if item and (limit := task.model.penalised_above.get(item.name)):
            notes.append(_note(f"limit {limit:g}", panel))
            shapes.append(limit_line(limit, panel))
    for reference, values in zip(interface.references, longest.signals.T[count:], strict=True):
        panel = interface.index(reference.of) + 1
        lines.append(reference_line(time_s, values, panel, reference.name, MAX_POINTS))
    return figure(
        lines,
        90 + _PANEL_PX * len(panels),
        grid={"rows": len(panels), "columns": 1, "pattern": "coupled", "ygap": 0.2},
        showlegend=True,
        hovermode="x",
        shapes=shapes,
        annotations=notes,
        **axes,
        **_time_axis(task, runs[-1][2]),
    )


def _scale(item: Signal | Command | None, is_pulse: bool) -> dict[str, Any]:
    if isinstance(item, Signal):
        ticks = {"tickvals": item.categories} if item.categories else {}
        return ticks | (_LOG_AXIS if item.scale == "log" else {})
    if item and is_pulse:
        return {"rangemode": "tozero"} if item.levels else _LOG_AXIS
    return {}


def _time_axis(task: Task, trace: Trace) -> dict[str, Any]:
    """A chattering command is a solid block from afar, so the plot then opens on a close view."""
    steps, spans = len(trace.commands), np.ptp([c.span for c in task.interface.commands], axis=1)
    if not 2 * _CLOSE_STEPS < steps <= MAX_POINTS or np.all(
        np.abs(np.diff(trace.command_rows, axis=0)).mean(axis=0) < _CHATTER_FRACTION * spans
    ):
        return {"xaxis": axis("time (s)")}
    first = steps - _CLOSE_STEPS if trace.failed else 0
    close = numbers(np.array([first, first + _CLOSE_STEPS]) * task.interface.period_s)
    buttons = [
        {"label": "close view", "method": "relayout", "args": [{"xaxis.range": close}]},
        {"label": "whole episode", "method": "relayout", "args": [{"xaxis.autorange": True}]},
    ]
    menu = {"type": "buttons", "direction": "right", "buttons": buttons, "font": {"size": 11}}
    menu |= {"x": 1, "xanchor": "right", "y": 0, "yanchor": "top", "pad": {"t": 24}}
    return {"xaxis": axis("time (s)", range=close), "updatemenus": [menu]}


def _line(
    time_s: np.ndarray,
    values: Floats,
    panel: int,
    colour: str,
    item: Signal | Command | None,
    failed: bool,
) -> dict[str, Any]:
    wrap = item.wrap if isinstance(item, Signal) else None
    drawn = line(time_s, values, panel, colour, wrap, MAX_POINTS)
    if isinstance(item, Command) or (item and item.categories):
        drawn["line"]["shape"] = "hv"
    if failed:
        sizes = [0] * (len(drawn["y"]) - 1) + [11]
        marker = {"symbol": "x", "size": sizes, "color": FAILURE_COLOUR, "opacity": 1}
        drawn |= {"mode": "lines+markers", "marker": marker}
    return drawn | {"opacity": 0.85, "hoverinfo": "x+y+name"}


def _measurements(commands: Floats, period_s: float, colour: str, is_ours: bool) -> dict[str, Any]:
    """A dot for each, and rings for the baseline's so that both show where they coincide."""
    steps = kept_steps(commands, MAX_POINTS)
    steps = steps[commands[steps] > 0]
    marker = {"color": colour} | ({"size": 5} if is_ours else {"size": 8, "symbol": "circle-open"})
    dots = {"x": numbers(steps * period_s), "y": numbers(commands[steps])}
    return dots | {"mode": "markers", "marker": marker}


def _note(text: str, panel: int) -> dict[str, Any]:
    return {
        "text": text,
        "font": {"size": 11, "color": FAILURE_COLOUR},
        "showarrow": False,
        "xref": "paper",
        "x": 1,
        "yref": f"y{suffix(panel)} domain",
        "y": 1,
        "yanchor": "bottom",
    }
