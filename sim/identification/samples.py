"""Resampling: what was measured, with one row for each period of the task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...controller import InputError, Signal
from ...controller.support import unknown
from ..task import Task

FEWEST_ROWS = 50
MOST_ROWS = 10_000  # of a longer log, so many in a row are used
_MOST_PERIODS = 10**7
_PERIOD_TOLERANCE = 0.1  # as on a rig
_STILL = 1.15  # times its noise: a signal that varies no more than this shows nothing
_SAME_CLOCK = 1e-4  # a difference of periods that is only jitter or rounding
_SAME = 1e-6  # of a period
_LONGEST_STEP = 100  # between rows, in periods
_PHASE_ROWS = 25  # over which the phase of a rig's clock is averaged
_NO_READING = 1000  # times a range; scopes write 9.9e37 for a value off their screen
_LONGEST_GAP = 5  # in usual steps between rows; over a longer one, the command is unknown


@dataclass(frozen=True)
class Measurements:
    """One value for each row, in the task's units. A signal is NaN where it was not measured.

    A row's command is sent just after its signals were read, and holds until the next row. Several
    commands are a table with a column for each, or go by name as the signals do.
    """

    time_s: ArrayLike
    signals: Mapping[str, ArrayLike]
    command: ArrayLike | Mapping[str, ArrayLike]
    live: ArrayLike | None = None  # false where a hand may have held the plant


@dataclass(frozen=True)
class Samples:
    period_s: float  # by the log's own clock, if that is near the task's
    time_s: np.ndarray
    sensors: list[Signal]
    signals: np.ndarray  # a column for each sensor; angles are unwrapped
    input_names: list[str]  # signals that are parameters of the plant, such as a measured load
    inputs: np.ndarray
    commands: np.ndarray  # a column for each
    known: np.ndarray  # false in a gap of the log
    live: np.ndarray

    def __post_init__(self) -> None:
        for name, count in zip(self.names, np.isfinite(self.signals).sum(axis=0), strict=True):
            if count < FEWEST_ROWS:
                raise InputError(
                    f"a fit needs {FEWEST_ROWS} periods with a value of {name} near its range, "
                    f"and has {count}"
                )

    def __len__(self) -> int:
        return len(self.time_s)

    @cached_property
    def names(self) -> list[str]:
        return [sensor.name for sensor in self.sensors]

    @property
    def turns(self) -> np.ndarray:
        """Of each signal; infinite if it is no angle."""
        return np.array([sensor.wrap or np.inf for sensor in self.sensors])

    def shortest(self, differences: np.ndarray) -> np.ndarray:
        """The short way round, for the angles along the last axis."""
        pairs = zip(self.sensors, differences.T, strict=True)
        with np.errstate(invalid="ignore"):
            return np.array([sensor.shortest(column) for sensor, column in pairs]).T

    @property
    def noise_bounds(self) -> np.ndarray:
        """Each signal's noise, at most, from third differences: smooth motion cancels in them."""
        thirds = (np.abs(np.diff(column[np.isfinite(column)], 3)) for column in self.signals.T)
        clipped = (np.minimum(third, np.quantile(third, 0.98)) for third in thirds)
        return np.array([np.sqrt(np.mean(third**2) / 20) for third in clipped])

    @property
    def is_still(self) -> bool:
        return bool((np.nanstd(self.signals, axis=0) <= _STILL * self.noise_bounds + 1e-12).all())

    def part(self, rows: np.ndarray) -> "Samples":
        arrays = {
            key: item[rows] for key, item in vars(self).items() if isinstance(item, np.ndarray)
        }
        return replace(self, **arrays)


def resampled(measured: Measurements, task: Task) -> Samples:
    """The nearest reading of each signal, and the mean of each command. Raises InputError."""
    rows = _checked(measured, task)
    origin_s = rows.time_s[0]  # a date's seconds would leave too few digits
    rows = replace(rows, time_s=rows.time_s - origin_s)
    time_s, period_s, start_s = _clock(rows, task.interface.period_s)
    edges_s = start_s + period_s * np.arange(int((time_s[-1] - start_s) / period_s + _SAME) + 2)
    grid_s = edges_s[:-1]
    signals = [_nearest(time_s, column, grid_s, period_s / 2) for column in rows.signals.T]

    held_s = np.r_[time_s, max(time_s[-1] + period_s, edges_s[-1])]
    integrals = (np.r_[0.0, np.cumsum(column * np.diff(held_s))] for column in rows.commands.T)
    means = np.column_stack([np.diff(np.interp(edges_s, held_s, item)) for item in integrals])
    latest = np.searchsorted(time_s, grid_s + _SAME * period_s) - 1
    is_one_row = held_s[latest + 1] > edges_s[1:] - _SAME * period_s
    commands = np.where(is_one_row[:, None], rows.commands[latest], means / period_s)
    is_gap = np.diff(held_s) > _LONGEST_GAP * max(rows.period_s, period_s)
    return replace(
        rows,
        period_s=period_s,
        time_s=origin_s + grid_s,
        signals=np.column_stack(signals),
        inputs=np.ascontiguousarray(rows.inputs[latest]),
        live=rows.live[latest],
        commands=np.ascontiguousarray(commands),
        known=~is_gap[latest],
    )


def most_excited(samples: Samples) -> Samples:
    """The `MOST_ROWS` in a row over which the commands move most."""
    if len(samples) <= MOST_ROWS:
        return samples
    travel = np.pad(np.cumsum(np.abs(_steps(samples.commands)), axis=0), ((1, 0), (0, 0)))
    # The root favours a window in which each command moves.
    within = np.sqrt(travel[MOST_ROWS - 1 :] - travel[: 1 - MOST_ROWS]).sum(axis=1)
    best = np.flatnonzero(within == within.max())
    first = int(best[len(best) * 9 // 10])  # so that a lone step is followed by its response
    return samples.part(first + np.arange(MOST_ROWS))


def from_the_start(samples: Samples) -> Samples:
    """Up to `MOST_ROWS`, from where control began."""
    first = min(int(np.argmax(samples.live)), max(len(samples) - FEWEST_ROWS, 0))
    return samples.part(np.arange(first, min(first + MOST_ROWS, len(samples))))


def _checked(measured: Measurements, task: Task) -> Samples:
    """The rows that have a time and commands, as they come. References play no part in a fit."""
    interface, parameters = task.interface, task.parameters().nominal
    for name in measured.signals:
        if name not in (known := [item.name for item in interface.observed]):
            raise unknown("signal", name, known)
    logged = [item for item in interface.signals if item.name in measured.signals]
    inputs = [item for item in logged if item.name in parameters]
    # A gear is right or wrong, and has no error that could be made smaller.
    if not (sensors := [item for item in logged if not item.categories and item not in inputs]):
        raise InputError("the log has no continuous signal that the plant gives")
    live = np.ones(np.shape(measured.time_s)) if measured.live is None else measured.live
    given = [measured.time_s, live, *_command_columns(measured, interface.command_names)]
    given += [measured.signals[item.name] for item in inputs + sensors]
    if len({np.shape(column) for column in given}) > 1 or np.ndim(measured.time_s) != 1:
        raise InputError("the time, each command and each signal must be equally long lists")
    table = np.array(given, float)
    table[~np.isfinite(table)] = np.nan
    spans = [item.span for item in interface.commands]
    spans += [item.quantisable if item.wrap else item.range for item in inputs + sensors]
    for values, (low, high) in zip(table[2:], spans, strict=True):
        values[np.abs(values - low) > _NO_READING * (high - low)] = np.nan
    table = table[:, ~np.isnan(table[: -len(sensors)]).any(axis=0)]
    time_s, live, known = table[0], table[1] > 0, np.ones(table.shape[1], bool)
    _check_time(time_s)
    commands, logged_inputs, signals = np.split(table[2:], [len(interface.commands), -len(sensors)])
    for sensor, values in zip(sensors, signals, strict=True):
        _unwrap(sensor, values)
    names = [item.name for item in inputs]
    tables = signals.T, names, logged_inputs.T, commands.T, known, live
    return Samples(_usual_step_s(time_s), time_s, sensors, *tables)


def _command_columns(measured: Measurements, names: list[str]) -> list[ArrayLike]:
    if isinstance(given := measured.command, Mapping):
        if set(given) != set(names):
            has = ", ".join(given) or "none"
            raise InputError(f"the task's commands are {', '.join(names)}; the log has {has}")
        return [given[name] for name in names]
    columns = list(np.atleast_2d(np.transpose(given)))
    if len(columns) != len(names):
        raise InputError(
            f"command needs a column for each of {', '.join(names)}, and has {len(columns)}"
        )
    return columns


def _unwrap(sensor: Signal, values: np.ndarray) -> None:
    """In place. The median ends up within the signal's range, where a linear plant is valid."""
    if sensor.wrap and (is_read := np.isfinite(values)).any():
        angles = np.unwrap(values[is_read], period=sensor.wrap)
        values[is_read] = angles + sensor.reduced(np.median(angles)) - np.median(angles)


def _check_time(time_s: np.ndarray) -> None:
    if len(time_s) < FEWEST_ROWS:
        raise InputError(
            f"a fit needs {FEWEST_ROWS} rows with a time and a command; the log has {len(time_s)}"
        )
    if (back := np.flatnonzero(np.diff(time_s) < 0)).size:
        raise InputError(
            f"the log's time goes back from {time_s[back[0]]:g} s to {time_s[back[0] + 1]:g} s; "
            "fit one run at a time, with its rows in order"
        )
    if np.mean(np.diff(time_s) == 0) > 0.1:
        raise InputError("many rows of the log have the same time; save it with more decimals")


def _clock(rows: Samples, period_s: float) -> tuple[np.ndarray, float, float]:
    """When each row was taken, how long a period was, and when the first began; all from 0."""
    time_s, step_s = rows.time_s, rows.period_s
    periods = time_s[-1] / period_s
    if abs(step_s / period_s - 1) <= _PERIOD_TOLERANCE and periods <= _MOST_PERIODS:
        ticks = _ticks(time_s, step_s)
        own_s = float(np.polyfit(ticks, time_s, 1)[0])
        period_s = period_s if abs(own_s / period_s - 1) < _SAME_CLOCK else own_s
        return period_s * ticks, period_s, 0.0
    pace = f"the log has a row every {step_s:.3g} s, and the task a period of {period_s:g} s"
    if step_s > period_s and _steps(rows.commands).any(axis=1).mean() > 0.5:
        raise InputError(
            f"{pace}, so the commands between its rows are unknown; log each period, or if its "
            "time is not in seconds, give the unit"
        )
    if not FEWEST_ROWS <= periods <= _MOST_PERIODS or step_s > _LONGEST_STEP * period_s:
        raise InputError(
            f"{pace}; a fit needs {FEWEST_ROWS} to {_MOST_PERIODS:,} periods and a row in every "
            f"{_LONGEST_STEP}, and the log spans {periods:,.0f}. Is its time in seconds?"
        )
    # The commands' steps show where periods begin.
    turns = np.exp(2j * np.pi * time_s[1:] / period_s)
    phase = np.angle(np.sum(turns @ _steps(rows.commands) ** 2)) / (2 * np.pi)
    return time_s, period_s, (phase + _SAME / 2) % 1 * period_s


def _steps(commands: np.ndarray) -> np.ndarray:
    """From each row to the next, as fractions of each command's swing."""
    swings = np.ptp(commands, axis=0)
    return np.diff(commands, axis=0) / np.where(swings > 0, swings, 1.0)


def _nearest(
    time_s: np.ndarray, values: np.ndarray, grid_s: np.ndarray, reach_s: float
) -> np.ndarray:
    """NaN where there is none within reach. A logger may give each signal rows of its own."""
    time_s, values = time_s[np.isfinite(values)], values[np.isfinite(values)]
    rows = np.rint(np.interp(grid_s, time_s, np.arange(len(time_s)))).astype(int)
    return np.where(np.abs(time_s[rows] - grid_s) <= reach_s, values[rows], np.nan)


def _usual_step_s(time_s: np.ndarray) -> float:
    """The mean of the steps that skip no row. Their median would keep a coarse clock's rounding."""
    steps_s = np.diff(time_s)
    median_s = np.quantile(steps_s, 0.5, method="lower")
    return float(steps_s[np.abs(steps_s - median_s) <= 0.51 * median_s].mean())


def _ticks(time_s: np.ndarray, step_s: float) -> np.ndarray:
    """The period in which each row lies, though rows come late or are missing, and clocks drift."""
    turns = time_s / step_s
    nearby = np.convolve(np.exp(2j * np.pi * turns), np.ones(_PHASE_ROWS), "same")
    ticks = np.rint(turns - np.unwrap(np.angle(nearby)) / (2 * np.pi))
    # A row that came late gives way to the next.
    rows = np.arange(len(ticks))
    ticks = np.minimum.accumulate((ticks - rows)[::-1])[::-1] + rows
    return ticks - ticks[0]
