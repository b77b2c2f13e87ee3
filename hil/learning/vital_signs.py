"""Signs that a rig's samples are not those of a machine under control.

A pole that is clamped, or put back unseen, passes no limit, so any policy would seem to hold it.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...controller import Interface
from .messages import Tick

_LAGS = 10  # of the signals and of the command
_FEWEST_ROWS = 80
_CHANCE = 1e-5  # that noise alone passes for an answer
_STILL = 0.02  # of a signal's span
_LEAP = 0.25  # of a signal's span, in one sample


class Responsiveness:
    """Whether past commands help to foretell any signal, beyond what the past signals do."""

    def __init__(self, interface: Interface) -> None:
        self._spans = np.array([np.ptp(interface.span(item.name)) for item in interface.signals])
        self._command_span = float(np.ptp(interface.command.span))
        self._rows: list[np.ndarray] = []

    def add(self, ticks: Sequence[Tick]) -> None:
        """Only the newest episodes are kept."""
        if len(ticks) > _LAGS + 1:
            signals = np.array([tick.signals[: len(self._spans)] for tick in ticks]) / self._spans
            commands = np.array([tick.command for tick in ticks]) / self._command_span
            windows = sliding_window_view(np.column_stack([signals, commands])[1:], _LAGS + 1, 0)
            self._rows = [*self._rows[-19:], windows[-2000:]]

    def forget(self) -> None:
        self._rows = []

    @property
    def is_still(self) -> bool:
        """Noise apart, no signal has gone anywhere."""
        if not self._rows:
            return False
        means = np.concatenate(self._rows)[:, :-1].mean(axis=2)
        return bool((means.std(axis=0) < _STILL / 2).all())

    @property
    def is_deaf(self) -> bool:
        """False also while there is too little to tell by."""
        from scipy.special import fdtrc

        if sum(map(len, self._rows)) < _FEWEST_ROWS + _LAGS * (len(self._spans) + 1):
            return False
        windows = np.concatenate(self._rows)
        windows = windows - windows.mean(axis=0)
        now, past = windows[:, :-1, -1], windows[:, :-1, :-1].reshape(len(windows), -1)
        without, rank = _misfit(past, now)
        within, full_rank = _misfit(np.hstack([past, windows[:, -1, 1:]]), now)
        if full_rank == rank:  # the command never strayed from a linear law
            return bool(np.abs(now).max() < 1e-9)
        added, spare = full_rank - rank, len(windows) - full_rank
        ratios = (without - within).clip(0) / added / (within / spare + 1e-20)
        return bool(fdtrc(added, spare, ratios).min() > _CHANCE)


def _misfit(columns: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, int]:
    weights, _, rank, _ = np.linalg.lstsq(columns, targets, rcond=1e-7)
    return np.square(targets - columns @ weights).sum(axis=0), int(rank)


def unseen_reset(interface: Interface, ticks: Sequence[Tick]) -> str:
    """A leap from near a limit into the ready window, in words; empty if there is none."""
    for index, signal in enumerate(interface.signals):
        if signal.limits is None or signal.categories:
            continue
        (low, high), (first, last) = signal.limits, signal.ready_window
        margin = _LEAP / 2 * (high - low)
        for earlier, later in pairwise(ticks):
            before, after = earlier.signals[index], later.signals[index]
            was_far = not (first <= before <= last or low + margin < before < high - margin)
            has_leapt = first <= after <= last and abs(after - before) > 2 * margin
            if was_far and has_leapt and not later.follows_a_gap:
                return f"{signal.name} leapt from {before:.3g} to {after:.3g} in one sample"
    return ""
