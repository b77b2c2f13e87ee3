"""Whether a signal's values fit its unit and range, and are fine enough to control by."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...controller import Signal
from ...sim import Task
from ..protocol import mistakable_units
from ..safety import Channel
from .findings import Finding, rig_file_line

_STEPS_IN_A_SPAN = 100  # at least, unless the task expects fewer
_GRID_TOLERANCE = 0.1  # of a step
_ENOUGH_VALUES = 8  # that a grid cannot fit them by chance
_FINEST_DIVISION = 20


@dataclass(frozen=True)
class Measured:
    name: str
    unit: str
    lowest: float
    highest: float
    resolution: float | None  # None if it moves in no steps that show, or did not move
    noise: float  # a standard deviation, with slow movement taken out

    @classmethod
    def of(
        cls, signal: Signal, still: Sequence[float], moved: Sequence[float], printed_step: float
    ) -> Self:
        """`moved` are further values, from after a pulse. Only finite ones count."""
        values, more = (np.array([*filter(math.isfinite, part)]) for part in (still, moved))
        if signal.wrap:
            values, more = np.split(np.unwrap([*values, *more], period=signal.wrap), [len(values)])
        low, high = float(min(values, default=math.nan)), float(max(values, default=math.nan))
        step = max(_grid_step(np.append(values, more)), printed_step * (printed_step < math.inf))
        # A second difference of white noise has six times its variance.
        noise = np.diff(values, 2).std() / math.sqrt(6) if len(values) > 3 else 0.0
        return cls(signal.name, signal.unit, low, high, float(step) or None, float(noise))


def _grid_step(values: np.ndarray) -> float:
    """The largest step of which every gap between values is a multiple; 0 if none shows."""
    gaps = np.diff(np.unique(values))
    is_many = len(gaps) >= _ENOUGH_VALUES
    if not (is_many or np.count_nonzero(np.diff(values)) >= 3):
        return 0.0
    if np.count_nonzero(np.diff(values)) <= len(gaps) < 3:
        return 0.0
    for parts in range(1, _FINEST_DIVISION * is_many + 2):
        counts = gaps / gaps.min() * parts
        if np.abs(counts - counts.round()).max() < _GRID_TOLERANCE:
            return float(f"{gaps.sum() / counts.round().sum():.4g}")
    return 0.0


def range_findings(signal: Signal, values: Sequence[float]) -> Iterator[Finding]:
    """A hand may take the rig past a limit, so it is the usual value that is judged."""
    if not all(map(math.isfinite, values)):
        yield Finding("problem", "range", f"{signal.name} was not always a finite number.")
        return
    outside = [value for value in values if not signal.is_within(signal.ready_window, value)]
    if not outside:
        return
    limits = signal.arc(signal.limits or signal.extent)
    usual = sorted(outside, key=abs)[len(outside) // 2]
    is_beyond = 2 * sum(not signal.is_within(limits, value) for value in values) > len(values)
    if is_beyond or 2 * len(outside) > len(values):
        name, window = ("limits", limits) if is_beyond else ("ready window", signal.ready_window)
        text = f"{signal.name} read {usual:.4g}, outside its {name} of "
        text += "{:g} to {:g} {}".format(*window, signal.unit).rstrip() + "."
        scales = mistakable_units(signal.unit)
        fitting = [
            unit for unit, scale in scales.items() if signal.is_within(window, usual * scale)
        ]
        if fitting:
            remedy = rig_file_line(signal.name, f'unit = "{fitting[0]}"')
            text += (
                f" If the rig was where it should start, that is in {_spelled(fitting)}: {remedy}."
            )
        else:
            text += (
                " If the rig was where it should start, give it a scale or offset in the rig file."
            )
        text += " If not, hold it there and check again."
        yield Finding("problem" if is_beyond else "doubt", "range", text)


def reference_findings(channel: Channel, values: Sequence[float]) -> Iterator[Finding]:
    """Of one that the rig sends."""
    if values and not channel.is_within(channel.ready, values[-1]):
        text = (
            f"The reference {channel.name} read {values[-1]:.4g}, and nothing goes live until it "
            f"is {channel.describe(channel.ready)}. Set it on the rig, or correct it in the rig "
            "file, under [references]."
        )
        yield Finding("problem", "range", text)


def _spelled(units: Sequence[str]) -> str:
    return ", or else ".join(unit.replace("deg", "degrees") for unit in units[:2])


def fineness_findings(task: Task, measured: Measured, has_moved: bool) -> Iterator[Finding]:
    """For one of the task's own signals."""
    name, step, unit = measured.name, measured.resolution, f" {measured.unit}".rstrip()
    expected = task.imperfections[name].nominal
    span = narrowest_span(task, name)
    if step is None and not has_moved:
        value = measured.highest
        has_two = abs(value * 100 - round(value * 100)) < 1e-4 and round(value * 100) % 10
        guess = f", though {value:.2f} looks rounded to two decimals" * (has_two and span < 2)
        text = f"{name} never changed, so its resolution is unknown{guess}. Move it during a check."
        yield Finding("doubt", "resolution", text)
    elif step and step > max(1.5 * expected["step"], 0.999 * span / _STEPS_IN_A_SPAN):
        text = f"{name} moves in steps of {step:g}{unit}, only {span / step:.0f} across its span. "
        yield Finding("problem", "resolution", text + _for_finer_steps(measured, expected["step"]))
    if measured.noise > max(2 * expected["noise"], step or 0.0, span / 1000):
        text = (
            f"{name} is noisier than the task expects. If the rig was still, set "
            f"imperfections.{name}.noise = {measured.noise:.2g} before training in simulation."
        )
        yield Finding("advice", "noise", text)


def _for_finer_steps(measured: Measured, expected_step: float) -> str:
    name, step = measured.name, measured.resolution or 0.0
    if step in (1.0, 0.1, 0.01, 0.001):
        decimals = ("no decimals", "one decimal", "two decimals", "three decimals")
        return (
            f"It is rounded to {decimals[round(-math.log10(step))]}: have the rig print more, as "
            "with Serial.print(x, 5)."
        )
    for unit, scale in mistakable_units(measured.unit).items():
        if math.isclose(step * scale, expected_step, rel_tol=0.02):
            remedy = rig_file_line(name, f'unit = "{unit}"')
            return f"That is the expected step in {_spelled([unit])}: {remedy}."
    return f"If the sensor is that coarse, set imperfections.{name}.step = {step:g} in the task."


def narrowest_span(task: Task, name: str) -> float:
    """Of the signal, or of a difference that it is part of."""
    interface = task.interface
    uses = [item.name for item in interface.inputs if item.kind == "difference" and name in item.of]
    return min(float(np.ptp(interface.span(use))) for use in (name, *uses))
