"""Saturation test: a fit would take a sensor that runs out of range for a wall or friction."""

import numpy as np

from ...controller import InputError
from .samples import Samples

_SHORTEST_STAY = 5  # in readings
_MOVING = 0.1  # of a command's whole swing
_MOST_STUCK = 0.05  # of the readings
_FEWEST_LEVELS = 12  # a sensor that shows fewer is often at the outermost by chance


def check_not_clipped(samples: Samples) -> None:
    """Raises InputError. Rows that are not live or are beyond a limit are in doubt anyway."""
    for sensor, column in zip(samples.sensors, samples.signals.T, strict=True):
        is_read = np.isfinite(column) & samples.live & samples.known
        values, commands = column[is_read], samples.commands[is_read]
        if len(levels := np.unique(values)) < _FEWEST_LEVELS:
            continue
        ends = [end for end in levels[[0, -1]] if sensor.is_within(sensor.allowed, end)]
        stuck = {end: rows for end in ends if (rows := _stuck_rows(values == end, commands))}
        if (fraction := sum(stuck.values()) / len(values)) > _MOST_STUCK:
            raise InputError(
                f"{sensor.name} stays at {' or '.join(f'{end:g}' for end in stuck)}, its extreme, "
                f"in {fraction:.0%} of the log while the command moves: its sensor is clipped, or "
                "the machine is against a stop. Record a log that stays clear of that, or empty "
                "those cells"
            )


def _stuck_rows(is_at_end: np.ndarray, commands: np.ndarray) -> int:
    """A machine may rest there until a command first reaches it, or while one hardly moves.

    Any of several may be the one that drives this signal, so all that ever move must be moving.
    """
    stays = np.flatnonzero(np.diff(np.r_[False, is_at_end, False])).reshape(-1, 2)
    commands = commands[:, np.ptp(commands, axis=0) > 0]
    moving = _MOVING * np.ptp(commands, axis=0)
    return sum(
        int(stop - start)
        for start, stop in stays
        if start > 0
        and stop - start >= _SHORTEST_STAY
        and moving.size
        and (np.ptp(np.quantile(commands[start:stop], [0.2, 0.8], axis=0), axis=0) > moving).all()
    )
