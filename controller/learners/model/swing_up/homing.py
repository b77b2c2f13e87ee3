"""Bringing a rig to rest between trials, by the model."""

import math

import numpy as np

from ..._base import Homing
from .law import Law
from .normalised import Normalised
from .planner import Planner

_STILL = 0.12  # rad, of a swing
_CENTRED, _SLOW = 0.25, 0.05  # of the base's room: where it is, and how far it has moved
_WATCHED_SWINGS = 0.45  # enough to see an end of one
_GENTLE, _RECOVERY_S = 0.15, 3.0  # of the reach; for the base's room


def homing_of(planner: Planner, filters: Law, waits: bool) -> Homing:
    """Unless it `waits`, the next episode may begin in any state."""
    machine, recovery = planner.machine, None
    interface = machine.fit.coordinates.interface
    if machine.fit.base:
        signals = [signal.model_dump() | {"limits": None} for signal in interface.signals]
        law = planner.families.recovery(filters, _GENTLE, _RECOVERY_S)
        recovery = law.diagram(machine, interface.replaced(signals=signals)).policy()
    policy = planner.homing(filters).diagram(machine).policy()
    return Homing(policy, lambda samples: not waits or _is_at_rest(machine, samples), recovery)


def _is_at_rest(machine: Normalised, samples: np.ndarray) -> bool:
    fit, steps = machine.fit, machine.fit.steps_in(_WATCHED_SWINGS)
    if len(samples) < steps:
        return False
    coordinates, latest = fit.coordinates, np.asarray(samples[-steps:])
    if np.cos(coordinates.angles(latest) - fit.upright).max() > -math.cos(_STILL):
        return False
    if fit.base is None:
        return True
    base = coordinates.offsets(latest)[fit.base.signal] / coordinates.rooms[fit.base.signal]
    return bool(abs(base[-1]) < _CENTRED and np.ptp(base) < _SLOW)
