"""Stretches of a machine's motion, from a policy's trials, a simulation or a log."""

from dataclasses import dataclass

import numpy as np

from ...controller import Interface, Policy
from ...controller.jit import FloatTable
from ...hil import Recording
from ...sim import Trace

MAX_CLIPS = 48  # of more, a page shows the first half of these and the last


@dataclass(frozen=True)
class Clip:
    """Each array has a row for each sample."""

    title: str
    signals: FloatTable
    commands: FloatTable
    predicted: FloatTable | None = None  # the signals, by the fitted model; NaN where it has none


def trial_count(policy: Policy) -> int:
    return len(np.unique(policy.history.trials[:, :1]))


def trial_clips(policy: Policy) -> list[Clip]:
    rows, interface = policy.history.trials.astype(float), policy.interface
    if not rows.size:
        return []
    edges = np.cumsum([1, len(interface.signals), len(interface.commands)])
    trials = _first_and_last(np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1))
    clips = []
    for numbers, signals, commands, predicted in (np.hsplit(trial, edges) for trial in trials):
        is_finite = np.isfinite(predicted)
        predicted = np.where(is_finite, predicted, np.nan) if is_finite.any() else None
        clips.append(Clip(f"Trial {numbers[0, 0] + 1:.0f}", signals, commands, predicted))
    return clips


def episode_clips(title: str, trace: Trace) -> list[Clip]:
    """Empty if it failed on its first sample."""
    return [Clip(title, trace.signals, trace.command_rows)] if len(trace.signals) else []


def log_clips(recording: Recording, interface: Interface) -> list[Clip]:
    """One for each time in control, or else the whole log. Empty if it lacks a signal."""
    logged = {column.name: column.values for column in recording.signals}
    if any(signal.name not in logged for signal in interface.signals):
        return []
    signals = np.transpose([logged[signal.name] for signal in interface.signals])
    commands = np.transpose([column.values for column in recording.commands])
    rows = np.flatnonzero(np.isfinite(signals).all(axis=1) & np.isfinite(commands).all(axis=1))
    rows = rows[recording.live[rows]] if recording.live.any() else rows
    stretches = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else []
    return [
        Clip(f"From {recording.time_s[at[0]]:.1f} s", signals[at], commands[at])
        for at in _first_and_last(stretches)
    ]


def _first_and_last(items: list[np.ndarray]) -> list[np.ndarray]:
    half = MAX_CLIPS // 2
    return items if len(items) <= MAX_CLIPS else items[:half] + items[-half:]
