"""Plots of single episodes, with the policy and the baseline on the same noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import Policy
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
    on_panel,
    plain,
    suffix,
)
from .timelines import kept_steps, limit_line

MAX_POINTS = 3000  # in one line
_PANEL_PX = 125
_CLOSE_STEPS = 120
_LOG_AXIS = {"type": "log", "tickformat": "~g", "nticks": 5}
_CHATTER_SHARE = 0.25  # of its span that a command moves in a mean step
_NEAR_SHARE = 0.25  # of the space between its limits that a signal must use for them to be in view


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
    interface, command = task.interface, task.interface.command
    panels = [
        (_title(item.name, item.unit), item.limits, item.categories is not None)
        for item in interface.signals
    ]
    panels += [(_title(command.name, command.unit), None, True)]
    panels += [(_title("cost", task.file.cost.unit), None, False)]
    columns = [[*trace.signals.T, trace.commands, trace.costs] for _, _, trace in runs]
    lines, shapes, notes, axes = [], [], [], {}
    for panel, (title, limits, is_held) in enumerate(panels, 1):
        shown = [run[panel - 1] for run in columns]
        for (name, colour, trace), values in zip(runs, shown, strict=True):
            style = {"color": colour, "width": 1.2, "shape": "hv" if is_held else "linear"}
            line = _line(values, interface.period_s, trace.failed)
            line |= {"name": name, "legendgroup": name, "showlegend": panel == 1, "line": style}
            if task.is_scheduler and panel == len(interface.signals) + 1:
                line |= _measurements(values, interface.period_s, colour, name == "policy")
            lines.append(line | {"yaxis": on_panel(panel)["yaxis"], "opacity": 0.85})
        axes[f"yaxis{suffix(panel)}"] = axis(title)
        if limits:
            notes.append(_note("limits {:.4g} to {:.4g}".format(*limits), panel))
            shapes += [limit_line(at, panel) for at in _in_view(limits, np.concatenate(shown))]
    for panel, signal in enumerate(interface.signals, 1):
        if signal.categories:
            axes[f"yaxis{suffix(panel)}"]["tickvals"] = signal.categories
        if signal.scale == "log":
            axes[f"yaxis{suffix(panel)}"] |= _LOG_AXIS
        if limit := task.model.penalised_above.get(signal.name):
            notes.append(_note(f"limit {limit:g}", panel))
            shapes.append(limit_line(limit, panel))
    if task.is_scheduler:
        axes[f"yaxis{suffix(len(panels) - 1)}"] |= (
            {"rangemode": "tozero"} if command.levels else _LOG_AXIS
        )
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


def _title(name: str, unit: str) -> str:
    return plain(name) + (f"<br>({plain(unit)})" if unit else "")


def _time_axis(task: Task, trace: Trace) -> dict[str, Any]:
    """A chattering command is a solid block from afar, so the plot then opens on a close view."""
    steps, (low, high) = len(trace.commands), task.interface.command.span
    if not 2 * _CLOSE_STEPS < steps <= MAX_POINTS or (
        np.abs(np.diff(trace.commands)).mean() < _CHATTER_SHARE * (high - low)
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


def _line(values: Floats, period_s: float, failed: bool) -> dict[str, Any]:
    steps = kept_steps(values, MAX_POINTS)
    line = {"x": numbers(steps * period_s), "y": numbers(values[steps]), "mode": "lines"}
    if failed:
        sizes = [11 * int(step == steps[-1]) for step in steps]
        marker = {"symbol": "x", "size": sizes, "color": FAILURE_COLOUR, "opacity": 1}
        line |= {"mode": "lines+markers", "marker": marker}
    return line


def _measurements(commands: Floats, period_s: float, colour: str, is_ours: bool) -> dict[str, Any]:
    """A dot for each, and rings for the baseline's so that both show where they coincide."""
    steps = kept_steps(commands, MAX_POINTS)
    steps = steps[commands[steps] > 0]
    marker = {"color": colour} | ({"size": 5} if is_ours else {"size": 8, "symbol": "circle-open"})
    dots = {"x": numbers(steps * period_s), "y": numbers(commands[steps])}
    return dots | {"mode": "markers", "marker": marker}


def _in_view(limits: tuple[float, float], values: Floats) -> list[float]:
    """Limits that are far away would flatten the response."""
    values = values[np.isfinite(values)]
    if not len(values):
        return [*limits]
    near = _NEAR_SHARE * (limits[1] - limits[0])
    if np.ptp(values) >= near:
        return [*limits]
    return [limit for limit in limits if np.abs(values - limit).min() < near / 2]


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
