"""Open-loop step tests of a task's plant, which give the `Dynamics` of its signals."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...controller import Command, Interface
from ...controller.interface import ASSUMED_DEAD_BAND, VISIBLE_FRACTION, Dynamics, StepResponse
from ...controller.jit import Floats, FloatTable
from ...controller.policy import schedule_agent
from .episode import lift_limits
from .simulator import Simulator

_MACHINES = 6  # drawn from the spread
_SMALL_STEPS = (0.05, 0.1, 0.2, 0.4)  # of the command's span
_HORIZONS = (64, 512, 4096, 32_768)  # samples; most signals answer within the first
_SENSOR_STEPS = 3  # a response of fewer may be rounding
_SQUARE_WAVE_EPISODES, _SQUARE_WAVE_STEPS = 24, 256
_NEVER = np.inf


def measure_dynamics(
    interface: Interface, simulator: Simulator, sensor_steps: Sequence[float]
) -> dict[str, Dynamics]:
    """For each signal that the command moves. `sensor_steps` has the resolution of each."""
    signals, command = interface.signals, interface.command
    spans = np.array([np.ptp(interface.span(signal.name)) for signal in signals])
    visible = np.maximum(VISIBLE_FRACTION * spans, _SENSOR_STEPS * np.array(sensor_steps))
    is_measured = np.array([not item.categories and item.scale == "even" for item in signals])
    second_differences = _largest_second_differences(simulator, command)
    simulator = simulator.copy()
    lift_limits(simulator.episode)

    sizes = np.ptp(command.span) * np.array([1.0, *(() if command.levels else _SMALL_STEPS)])
    # Any difference at all tells a measurement from a set point.
    is_moved = _response_samples(simulator, command, sizes[0], 0 * visible, is_measured) < _NEVER
    is_measured &= is_moved.any(axis=0)
    samples = [_response_samples(simulator, command, size, visible, is_measured) for size in sizes]
    times_s = np.array(samples) * interface.period_s
    return {
        signal.name: Dynamics(
            max_second_difference=float(second_differences[index]),
            response=_step_response(sizes, times_s[:, :, index]),
        )
        for index, signal in enumerate(signals)
        if is_measured[index]
    }


def _step_response(sizes: Floats, times_s: FloatTable) -> StepResponse | None:
    """`times_s` has a row for each size of step, the full one first, and a column for each machine.

    A machine that even a full step does not move, as one in free fall, says nothing.
    """
    is_moved = times_s[0] < _NEVER
    if not is_moved.any():
        return None
    slowest_s = times_s[:, is_moved].max(axis=1)
    # Levels allow only the full step, which says nothing of friction.
    least = sizes[slowest_s < _NEVER].min() if len(sizes) > 1 else ASSUMED_DEAD_BAND * sizes[0]
    return StepResponse(
        time_s=float(slowest_s[0]),
        dead_band=float(least),
        impulse=float((sizes * slowest_s).min()),
    )


def _response_samples(
    simulator: Simulator, command: Command, size: float, visible: Floats, wanted: np.ndarray
) -> FloatTable:
    """For each machine and signal: until a step of this size has made a visible difference.

    Steps start in turn from the safe value, where friction holds, and from the middle.
    """
    samples = np.full((_MACHINES, len(visible)), _NEVER)
    for machine, row in enumerate(samples):
        low, high = command.span
        start = command.safe if command.levels or machine % 2 == 0 else (low + high) / 2
        end = min(start + size, high) if high - start >= start - low else max(start - size, low)
        for shorter in _lengthening(simulator) if wanted.any() else ():
            free, pushed = (
                shorter.trace(schedule_agent([value]), machine).signals for value in (start, end)
            )
            length = min(len(free), len(pushed))
            is_visible = (np.abs(pushed[:length] - free[:length]) > visible) & wanted
            if length:
                row[:] = np.where(is_visible.any(axis=0), is_visible.argmax(axis=0), _NEVER)
            if length < shorter.episode.max_steps or (row[wanted] < _NEVER).all():
                break
    return samples


def _lengthening(simulator: Simulator) -> Iterator[Simulator]:
    for steps in _HORIZONS:
        yield simulator.copy(steps * simulator.episode.period_s)
        if steps >= simulator.episode.max_steps:
            return


def _largest_second_differences(simulator: Simulator, command: Command) -> Floats:
    """Within the limits, under square waves between the command's ends."""
    simulator = simulator.copy(_SQUARE_WAVE_STEPS * simulator.episode.period_s)
    largest = np.zeros(len(simulator.episode.sensors))
    for number in range(_SQUARE_WAVE_EPISODES):
        ends = command.span[:: 1 if number % 2 else -1]
        wave = np.repeat(ends, 2 ** (number // 2 % 8))
        rows = simulator.trace(schedule_agent(wave), number).signals
        changes = np.abs(np.diff(rows, 2, axis=0, prepend=rows[:1])) if len(rows) else rows
        largest = np.maximum(largest, changes.max(axis=0, initial=0.0))
    return largest
