"""Refusing a log whose sensor ran out of range, which a fit would take for a wall or friction."""

import numpy as np

from ...controller import InputError, Interface
from .samples import Samples

_SHORTEST_STAY = 5  # in readings
_MOVING = 0.1  # of the command's whole swing
_MOST_STUCK = 0.05  # of the readings
_FEWEST_LEVELS = 12  # a sensor that shows fewer is often at the outermost by chance


def check_not_clipped(samples: Samples, interface: Interface) -> None:
    """Raises InputError. Rows that are not live or are beyond a limit are in doubt anyway."""
    allowed = {signal.name: signal.allowed for signal in interface.signals}
    for name, column in zip(samples.names, samples.signals.T, strict=True):
        is_read = np.isfinite(column) & samples.live & samples.known
        values, commands = column[is_read], samples.commands[is_read]
        if len(levels := np.unique(values)) < _FEWEST_LEVELS:
            continue
        low, high = allowed[name]
        ends = [end for end in levels[[0, -1]] if low <= end <= high]
        stuck = {end: rows for end in ends if (rows := _stuck_rows(values == end, commands))}
        if (fraction := sum(stuck.values()) / len(values)) > _MOST_STUCK:
            raise InputError(
                f"{name} stays at {' or '.join(f'{end:g}' for end in stuck)}, its extreme, in "
                f"{fraction:.0%} of the log while the command moves: its sensor is clipped, or the "
                "machine is against a stop. Record a log that stays clear of that, or empty "
                "those cells"
            )


def _stuck_rows(is_at_end: np.ndarray, commands: np.ndarray) -> int:
    """A machine may rest there until the command first reaches it, or while that hardly moves."""
    stays = np.flatnonzero(np.diff(np.r_[False, is_at_end, False])).reshape(-1, 2)
    moving = _MOVING * np.ptp(commands)
    return sum(
        int(stop - start)
        for start, stop in stays
        if start > 0
        and stop - start >= _SHORTEST_STAY
        and np.ptp(np.quantile(commands[start:stop], [0.2, 0.8])) > moving
    )
