"""Giving a policy the signals of a log, to compare its commands with the logged ones."""

from dataclasses import dataclass

import numpy as np

from ...controller import InputError, Policy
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
    commands: np.ndarray  # for each row of the log; NaN where none was live


def replay(policy: Policy, recording: Recording) -> Replay:
    """The loop is open: the signals are those that the logged commands led to.

    The policy is reset wherever the log goes live. Raises InputError if they do not fit.
    """
    interface, columns = policy.interface, {column.name: column for column in recording.signals}
    for signal in interface.signals:
        if signal.name not in columns:
            raise InputError(f"{recording.path}: {unknown('signal', signal.name, columns)}")
        _check_heading(recording, columns[signal.name], signal.name, signal.unit)
    _check_heading(recording, recording.command, interface.command.name, interface.command.unit)
    if recording.summary.get("dither"):
        raise InputError(f"{recording.path}: its commands were dithered, so no policy repeats them")
    live = recording.live
    if not live.any():
        raise InputError(f"{recording.path}: that run never went live, so it has no commands")
    _check_period(recording, interface.period_s)
    samples = np.column_stack([columns[signal.name].values for signal in interface.signals])
    controller, commands = Policy(interface, blocks=policy.blocks), np.full(len(live), np.nan)
    for row in np.flatnonzero(live):
        if row == 0 or not live[row - 1]:
            controller.reset()
        commands[row] = controller.step(samples[row])
    differences = np.nan_to_num(np.abs(commands - recording.command.values)[live], nan=np.inf)
    differs = differences > interface.command.counts.step / 2
    first_s = float(recording.time_s[live][differs][0]) if differs.any() else None
    largest = float(differences[differs].max(initial=0.0))
    return Replay(int(live.sum()), int(differs.sum()), largest, first_s, commands)


def _check_heading(recording: Recording, column: Column, name: str, unit: str) -> None:
    has, needs = heading(column.name, column.unit), heading(name, unit)
    if has != needs:
        raise InputError(f"{recording.path} has {has!r}, where the policy has {needs!r}")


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
