"""The state in which a plant gives the first readings of a stretch."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

_STEPS, _HALVINGS = 20, 12
_NUDGE = 1e-6
_MET = 1e-9  # of a signal's size


def first_readings(signals: np.ndarray) -> np.ndarray:
    """NaN for a signal that has none."""
    return signals[np.isfinite(signals).argmax(axis=0), np.arange(signals.shape[1])]


def nearest_start(misses_at: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """Gauss and Newton's method, by the shortest steps: a state that no signal shows stays."""
    is_read = np.isfinite(misses_at(start))

    def misses(at: np.ndarray) -> np.ndarray:
        with suppress(Exception):  # a user's function may raise outside its domain
            return misses_at(at)[is_read]
        return np.full(is_read.sum(), np.nan)

    missed = misses(start)
    for _ in range(_STEPS):
        if (distance := np.linalg.norm(missed)) < _MET:
            break
        nudges = np.diag(_NUDGE * np.maximum(np.abs(start), 1.0))
        slopes = np.array([(misses(start + by) - missed) / by.sum() for by in nudges]).T
        step = np.linalg.lstsq(np.nan_to_num(slopes, posinf=0.0, neginf=0.0), -missed)[0]
        for trial in (start + step / 2**halvings for halvings in range(_HALVINGS)):
            if np.linalg.norm(its_misses := misses(trial)) < distance - _MET:
                start, missed = trial, its_misses
                break
        else:
            break
    return start
