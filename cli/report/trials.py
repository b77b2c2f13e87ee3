"""Plots of the trials that a policy was learned from, beside the fitted model's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import Interface, Signal
from ...controller.interface import FreeAngle
from ...controller.jit import Floats
from .clips import Clip
from .figures import BASELINE_COLOUR, REFERENCE_COLOUR, Figure, stacked_label, suffix
from .timelines import limit_line, limits_in_view, line, stacked

_PANEL_PX = 92
_MOST_TURNS = 1.5  # over which an angle is still drawn as one unbroken line
_NEAR_TURNS = 0.15  # within which of a trial its target is drawn


@dataclass(frozen=True)
class TrialPlot:
    title: str
    duration_s: float
    errors: list[tuple[str, float, str]]  # a signal's name, RMS error of prediction, and unit
    figure: Figure


def trial_plot(interface: Interface, clip: Clip, poles: Sequence[FreeAngle]) -> TrialPlot:
    time_s = np.arange(len(clip.signals)) * interface.period_s
    targets = {pole.signal.name: pole.target for pole in poles}
    traces, shapes, errors = [], [], []
    for panel, signal in enumerate(interface.signals, 1):
        measured = clip.signals[:, panel - 1]
        shown = _unbroken(signal, measured)
        traces.append(line(time_s, shown, panel, wrap=signal.wrap) | {"name": "measured"})
        traces[-1]["line"]["width"] = 2.4
        if clip.predicted is not None:
            predicted = clip.predicted[:, panel - 1]
            error = signal.shortest(predicted - measured)
            trace = line(time_s, shown + error, panel, BASELINE_COLOUR, signal.wrap, len(time_s))
            trace["line"] |= {"dash": "5px,4px", "width": 1.6}
            traces.append(trace | {"name": "predicted"})
            if np.isfinite(error).any():
                errors.append((signal.name, float(np.sqrt(np.nanmean(error**2))), signal.unit))
        if signal.limits:
            shapes += [limit_line(at, panel) for at in limits_in_view(signal, shown)]
        if signal.name in targets:
            shapes += _target_lines(signal, targets[signal.name], shown, panel)
    for panel, values in enumerate(clip.commands.T, len(interface.signals) + 1):
        traces.append(line(time_s, values, panel))
        traces[-1]["line"]["shape"] = "hv"
    panels = [*interface.signals, *interface.commands]
    titles = [stacked_label(item.name, item.unit) for item in panels]
    figure = stacked(traces, titles, shapes, _PANEL_PX)
    figure["layout"] |= {"margin": {"l": 62, "r": 8, "t": 24, "b": 40}, "hovermode": "x"}
    figure["layout"]["font"]["size"] = 11
    for panel in range(1, len(panels) + 1):
        figure["layout"][f"yaxis{suffix(panel)}"]["zeroline"] = False
    return TrialPlot(clip.title, len(time_s) * interface.period_s, errors, figure)


def _unbroken(signal: Signal, values: Floats) -> Floats:
    """A pole often hangs on its seam, so its angle runs on past it, unless it spins."""
    if not signal.wrap or signal.limits:
        return values
    unwrapped = np.unwrap(values, period=signal.wrap)
    if np.ptp(unwrapped) > _MOST_TURNS * signal.wrap:
        return values
    turns = (np.mean(unwrapped) - signal.extent[0] - signal.wrap / 4) // signal.wrap
    return unwrapped - turns * signal.wrap


def _target_lines(signal: Signal, target: float, shown: Floats, panel: int) -> list[dict[str, Any]]:
    assert signal.wrap
    low, high = (np.array([shown.min(), shown.max()]) - target) / signal.wrap
    turns = np.arange(np.ceil(low - _NEAR_TURNS), np.floor(high + _NEAR_TURNS) + 1)[:3]
    style = {"line": {"color": REFERENCE_COLOUR, "width": 1, "dash": "dot"}}
    return [limit_line(target + turn * signal.wrap, panel) | style for turn in turns.tolist()]
