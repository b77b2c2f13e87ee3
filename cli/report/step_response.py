"""The open-loop step response of a policy of any blocks, from each signal and reference."""

from dataclasses import dataclass

import numpy as np
from plotly.colors import qualitative

from ...controller import Interface, Policy, Signal
from ...controller.jit import Floats, FloatTable
from ...controller.policy import as_rows
from ...controller.policy.blocks import Switch
from ...sim import Trace
from .figures import Figure, label, plain
from .timelines import line, stacked

STEPS_BEFORE, STEPS_AFTER = 5, 60
_STEP_FRACTION, _LOCAL_STEP_FRACTION = 0.01, 0.001  # of a span; the less so as to flip no switch
_COLOURS = qualitative.D3


@dataclass(frozen=True)
class StepResponse:
    figure: Figure
    held: list[tuple[str, float, str]]  # the name, value and unit of each signal and reference
    is_local: bool  # the policy has a switch


def step_response(policy: Policy, typical: Trace) -> StepResponse:
    """The policy takes over at the episode's operating point, and then one value steps.

    What it would send without the step is subtracted, since an observer drifts in an open loop.
    """
    interface = policy.interface
    point, present = _operating_point(interface, typical)
    controller = Policy(interface, blocks=policy.blocks)

    def commands(after: Floats) -> FloatTable:
        controller.reset(present)
        return as_rows([*map(controller.step, [point] * STEPS_BEFORE + [after] * STEPS_AFTER)])

    is_local = any(isinstance(block, Switch) for block in policy.blocks)
    fraction = _LOCAL_STEP_FRACTION if is_local else _STEP_FRACTION
    unstepped, runs = commands(point), []
    steps = _steps_before_saturation(interface, unstepped)
    for index, signal in enumerate(interface.observed):
        if signal.categories is None:
            after, size = point.copy(), _step_size(interface, signal, point[index], fraction)
            after[index] += size
            name = plain(f"{signal.name} {size:+g} {signal.unit}".rstrip())
            runs.append(
                (name, _COLOURS[index % len(_COLOURS)], (commands(after) - unstepped)[:steps])
            )
    time_s, traces = np.arange(-STEPS_BEFORE, STEPS_AFTER) * interface.period_s, []
    for name, colour, rows in runs:
        for panel, values in enumerate(rows.T, 1):
            trace = line(time_s, values, panel, colour)
            trace["line"]["shape"] = "hv"
            traces.append(trace | {"name": name, "legendgroup": name, "showlegend": panel == 1})
    titles = [label(f"change of {command.name}", command.unit) for command in interface.commands]
    held = [
        (item.name, 0.0 if item.scale == "even" and abs(x) < item.counts.step else x, item.unit)
        for item, x in zip(interface.observed, point, strict=True)
    ]
    figure = stacked(traces, titles, [], panel_px=220)
    figure["layout"] |= {"legend": {}, "showlegend": True}  # at the side, since it may be long
    return StepResponse(figure, held, is_local)


def _steps_before_saturation(interface: Interface, commands: FloatTable) -> int:
    """Until a command runs into an end of its range, beyond which a difference means nothing."""
    low, high = np.transpose([item.range or (-np.inf, np.inf) for item in interface.commands])
    counts = np.array([item.counts.step for item in interface.commands])
    at_an_end = ((commands < low + counts) | (commands > high - counts))[STEPS_BEFORE:]
    arrives = (at_an_end & ~at_an_end[0]).any(axis=1)
    return STEPS_BEFORE + int(arrives.argmax()) if arrives.any() else len(commands)


def _operating_point(interface: Interface, trace: Trace) -> tuple[Floats, Floats | None]:
    """The median sample and commands. A signal is at its reference, so that no integral runs."""
    if len(trace.signals):
        point, present = (
            np.sort(rows, axis=0)[len(rows) // 2] for rows in (trace.signals, trace.command_rows)
        )
    else:  # it failed on its first sample
        windows = [signal.ready_window for signal in interface.observed]
        point, present = np.mean(windows, axis=1), None
    for reference in interface.references:
        point[interface.index(reference.of)] = point[interface.index(reference.name)]
    return point, present


def _step_size(interface: Interface, signal: Signal, value: float, fraction: float) -> float:
    """With one digit; and downwards if a step up would leave the span."""
    low, high = signal.arc(signal.limits) if signal.limits else interface.span(signal.name)
    size = float(f"{0.1 * value if signal.scale == 'log' else fraction * (high - low):.1g}")
    return size if signal.is_within((low, high), value + size) else -size
