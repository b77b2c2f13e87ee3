"""The linear margins: a table of each loop, and its Bode plot."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import log10
from typing import Any

import numpy as np

from ...controller import Interface
from ...controller.design.margins import Crossover, LoopMargins
from ...controller.jit import Floats
from ...sim.analysis import LinearMargins
from ..console import amount
from .figures import BASELINE_COLOUR, INK, POLICY_COLOUR, Figure, axis, figure, numbers, plain

_TIMES = "\N{MULTIPLICATION SIGN}"
_BELOW_CROSSOVERS = 30  # the plot starts at the lowest crossover, over this
_SHOWN_DB = 40  # each way, unless a margin is wider
_NEGLIGIBLE = 1e-6  # a gain at which the phase is only rounding
_LOWEST_SHOWN = 1e-3  # of the Nyquist frequency, if there is no crossover


@dataclass(frozen=True)
class LoopSection:
    command: str
    rows: list[tuple[str, list[tuple[str, str]]]]  # a controller, and each margin with its place
    bode: Figure


def loop_sections(found: Mapping[str, LinearMargins], period_s: float) -> list[LoopSection]:
    """One for each command. `found` has the policy's margins, and then any baseline's."""
    colours = dict(zip(found, (POLICY_COLOUR, BASELINE_COLOUR), strict=False))
    sections = []
    for command in dict.fromkeys(name for item in found.values() for name in item.loops):
        loops = {name: item.loops[command] for name, item in found.items() if item.loops}
        rows = [(name, _cells(loop, period_s)) for name, loop in loops.items()]
        sections.append(LoopSection(command, rows, _bode(loops, colours)))
    return sections


def rest_values(
    found: Mapping[str, LinearMargins], interface: Interface
) -> list[tuple[str, float, str]]:
    """The name, value and unit of each signal and command, for the first that has margins."""
    rest = next((item.rest for item in found.values() if item.loops), {})
    return [
        (item.name, 0.0 if abs(value) < 2 * item.counts.step else value, item.unit)
        for item in (*interface.signals, *interface.commands)
        if (value := rest.get(item.name)) is not None
    ]


def _cells(loop: LoopMargins, period_s: float) -> list[tuple[str, str]]:
    """There are none for an unstable loop."""
    if not loop.is_stable:
        return []
    forms = (
        lambda gain: f"{_TIMES}{amount(gain, '', 3)} ({20 * log10(gain):+.1f} dB)",
        lambda phase: f"{phase:.1f}°",
        lambda delay: f"{amount(delay, 's', 3)} ({amount(delay / period_s, '', 3)} samples)",
    )
    return [
        (form(item.margin), f"at {amount(item.frequency_hz, 'Hz', 3)}") if item else ("any", "")
        for form, item in zip((forms[0], *forms), _crossovers(loop), strict=True)
    ]


def _crossovers(loop: LoopMargins) -> tuple[Crossover | None, ...]:
    return loop.gain_down, loop.gain_up, loop.phase_deg, loop.delay_s


def _bode(loops: Mapping[str, LoopMargins], colours: Mapping[str, str]) -> Figure:
    """A bar marks each margin, from the curve to 0 dB or to an odd multiple of 180 degrees."""
    nyquist_hz = next(iter(loops.values())).frequencies_hz[-1]
    marked = (item for loop in loops.values() for item in _crossovers(loop))
    marked_hz = [item.frequency_hz for item in marked if item and item.frequency_hz]
    lowest_hz = min(marked_hz) / _BELOW_CROSSOVERS if marked_hz else _LOWEST_SHOWN * nyquist_hz
    traces, levels, widest_db = [], {-180.0}, _SHOWN_DB
    for name, loop in reversed([*loops.items()]):  # so that the policy is on top
        hertz, gain_db, phase_deg = _curves(loop, lowest_hz)
        style: dict[str, Any] = {"mode": "lines", "hoverinfo": "x+y"}
        style |= {"legendgroup": name, "name": plain(name)}
        style["line"] = {"color": colours[name], "width": 1.6}
        traces.append(style | {"x": numbers(hertz), "y": numbers(gain_db), "yaxis": "y"})
        style["showlegend"] = False
        traces.append(style | {"x": numbers(hertz), "y": numbers(phase_deg), "yaxis": "y2"})
        for crossover in filter(None, (loop.gain_down, loop.gain_up)):
            at, end_db = max(crossover.frequency_hz, hertz[0]), -20 * log10(crossover.margin)
            traces.append(_bar(style, at, 0.0, end_db, "y"))
            widest_db = max(widest_db, abs(end_db))
        if loop.phase_deg:
            phase = float(np.interp(loop.phase_deg.frequency_hz, hertz, phase_deg))
            levels.add(level := 360.0 * (phase // 360) + 180)
            traces.append(_bar(style, loop.phase_deg.frequency_hz, level, phase, "y2"))
    gains, phases = (
        [y for trace in traces if trace["yaxis"] == on for y in trace["y"]] for on in ("y", "y2")
    )
    shown_db = [max(min([0, *gains]), -widest_db) - 3, min(max([0, *gains]), widest_db) + 3]
    # A long delay winds the phase on for many turns.
    shown_deg = [max(min([-180, *phases]), min(levels) - 360) - 15, max([-180, *phases]) + 15]
    return figure(
        traces,
        470,
        grid={"rows": 2, "columns": 1, "pattern": "coupled", "ygap": 0.1},
        xaxis=axis(
            "frequency (Hz)", type="log", dtick=1, tickformat="~g", minor={"showgrid": True}
        ),
        yaxis=axis("gain (dB)", range=shown_db),
        yaxis2=axis("phase (degrees)", dtick=90, range=shown_deg),
        shapes=[_level("y", 0.0), *(_level("y2", level) for level in sorted(levels))],
    )


def _curves(loop: LoopMargins, lowest_hz: float) -> tuple[Floats, Floats, Floats]:
    """The phase is unwrapped, and lies between -360 and 0 degrees where L is nearest to -1."""
    is_shown = (loop.frequencies_hz >= lowest_hz) & (np.abs(loop.response) > _NEGLIGIBLE)
    hertz, response = loop.frequencies_hz[is_shown], loop.response[is_shown]
    phase = np.unwrap(np.angle(response, deg=True), period=360)
    if loop.phase_deg:
        anchor = np.interp(loop.phase_deg.frequency_hz, hertz, phase)
    else:  # a command that nothing feeds back to has no curve
        anchor = phase[np.abs(1 + response).argmin()] if len(phase) else 0.0
    gain_db = 20 * np.log10(np.abs(response))
    return hertz, gain_db.round(2), (phase - 360 * np.ceil(anchor / 360)).round(1)


def _bar(style: dict[str, Any], hertz: float, start: float, end: float, on: str) -> dict[str, Any]:
    bar = {"x": numbers([hertz] * 2), "y": numbers([start, end]), "yaxis": on}
    return style | bar | {"line": style["line"] | {"width": 4}, "opacity": 0.6}


def _level(on: str, value: float) -> dict[str, Any]:
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    style = {"color": INK, "width": 1, "dash": "dot"}
    return across | {"yref": on, "y0": value, "y1": value, "line": style}
