"""Giving a policy the signals of a log, to compare its commands with the logged ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...controller import Command, InputError, Policy, Signal
from ...controller.jit import FloatTable, Ints, kernel
from ...controller.policy import Program, reset, step
from ...controller.support import unknown
from ..safety import PERIOD_TOLERANCE
from .log import heading
from .reader import Column, Recording


@dataclass(frozen=True)
class Replay:
    steps: int  # rows in which a controller was live
    mismatches: int
    largest_difference: float
    first_mismatch_s: float | None
    worst_command: str  # the one with that difference; empty if none differs
    commands: np.ndarray  # for each row of the log, and a column each if several; NaN unless live


def replay(policy: Policy, recording: Recording) -> Replay:
    """The loop is open: the signals are those that the logged commands led to.

    The policy is reset wherever the log goes live, and takes over as it did in the run. Raises
    InputError if they do not fit.
    """
    interface = policy.interface
    samples = _table(
        recording, "signal", [*recording.signals, *recording.references], interface.observed
    )
    logged = _table(recording, "command", recording.commands, interface.commands)
    if recording.summary.get("dither"):
        raise InputError(f"{recording.path}: its commands were dithered, so no policy repeats them")
    live = recording.live
    if not live.any():
        raise InputError(f"{recording.path}: that run never went live, so it has no commands")
    _check_period(recording, interface.period_s)
    present = _taken_over(recording, interface.command_names)
    commands = np.full(logged.shape, np.nan)
    _step_where_live(policy.program_taking_over(present), live.astype(np.int64), samples, commands)
    differences = np.nan_to_num(np.abs(commands - logged)[live], nan=np.inf)
    differences[differences <= [command.counts.step / 2 for command in interface.commands]] = 0
    differs, largest = differences.any(axis=1), differences.max(axis=0)
    return Replay(
        steps=int(live.sum()),
        mismatches=int(differs.sum()),
        largest_difference=float(largest.max()),
        first_mismatch_s=float(recording.time_s[live][differs][0]) if differs.any() else None,
        worst_command=interface.command_names[largest.argmax()] if differs.any() else "",
        commands=commands[:, 0] if len(interface.commands) == 1 else commands,
    )


@kernel
def _step_where_live(
    program: Program, live: Ints, samples: FloatTable, commands: FloatTable
) -> None:
    for row in range(len(live)):
        if live[row]:
            if row == 0 or not live[row - 1]:
                reset(program)
            step(program, samples[row], commands[row])


def _taken_over(recording: Recording, names: Sequence[str]) -> list[float] | None:
    if (values := recording.summary.get("take_over")) is None:
        return None
    logged = [column.name for column in recording.commands]
    is_whole = isinstance(values, list) and len(values) == len(logged)
    if not (is_whole and all(isinstance(value, float) for value in values)):
        raise InputError(f"{recording.path}: take_over in its summary is damaged")
    return [values[logged.index(name)] for name in names]


def _table(
    recording: Recording, kind: str, columns: list[Column], wanted: Sequence[Signal | Command]
) -> np.ndarray:
    by_name = {column.name: column for column in columns}
    for item in wanted:
        if item.name not in by_name:
            raise InputError(f"{recording.path}: {unknown(kind, item.name, by_name)}")
        has, needs = heading(item.name, by_name[item.name].unit), heading(item.name, item.unit)
        if has != needs:
            raise InputError(f"{recording.path} has {has!r}, where the policy has {needs!r}")
    return np.column_stack([by_name[item.name].values for item in wanted])


def _check_period(recording: Recording, period_s: float) -> None:
    """Rates and sums inside a policy assume its own period."""
    steps_s = np.diff(recording.time_s[recording.live])
    logged_s = recording.summary.get("period_s")
    if not isinstance(logged_s, float):
        logged_s = float(np.median(steps_s)) if len(steps_s) >= 10 else period_s
    if abs(logged_s - period_s) > PERIOD_TOLERANCE * period_s:
        raise InputError(
            f"{recording.path} has a period of {logged_s:.3g} s, and the policy {period_s:g} s"
        )
