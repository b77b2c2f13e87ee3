"""What the recordings say of the machine: whether it is a pendulum, and why it does not come up."""

import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from ....interface import VISIBLE_FRACTION
from ..._base import InfeasibleError
from ..method import WrongModelError
from .coordinates import Coordinates
from .equations import COUPLINGS
from .fit import PendulumFit
from .identification import effect_in, fit_pendulum
from .law import MAX_TILT
from .motion import Motion

# Swings, in radians from end to end.
_FLICKER = 0.004  # a dead sensor shows no more
_LEAST_SWING, _CLEAR_SWING = 0.06, 0.3  # over which gravity shows at all, and clearly
_WIDE_SWING = 0.7  # if it does not show over two of these, there is none
_JOLT = 0.3  # that a change of the base's speed would give a free pole
_WEAKENED = 0.3  # of the command's usual effect
_STRONGEST, _FEW_BURSTS = 0.9, 3  # of the reach
_SENSOR_HINT = "see that its sensor is alive, and the pole free"


def credible_fit(
    candidates: Sequence[Coordinates], recordings: Sequence[np.ndarray], max_delay: int
) -> PendulumFit | None:
    """Of an angle that hangs opposite its target. None while that is not known.

    Raises WrongModelError.
    """
    denials = []
    for coordinates in candidates:
        try:
            if fit := _credible_fit(coordinates, recordings, max_delay):
                return fit
        except WrongModelError as error:
            denials.append(error)
    if len(denials) == len(candidates):
        raise denials[0]
    return None


def require_a_sound_machine(fit: PendulumFit, recording: np.ndarray) -> None:
    """That the angle and the drive still work, as they did for the fit. Raises InfeasibleError."""
    coordinates = fit.coordinates
    angles = coordinates.angles(recording)[::-1]
    still_steps = int((np.maximum.accumulate(np.abs(angles - angles[0])) < _FLICKER).sum())
    if fit.base and still_steps >= max(fit.steps_in(0.1), 8):
        speeds = Motion(coordinates, recording[-still_steps:], fit.base, fit.window).states[:, -1]
        if np.ptp(speeds) * abs(fit.mean[COUPLINGS].sum()) > _JOLT * fit.frequency:
            base = coordinates.others[fit.base.signal].name
            raise InfeasibleError(
                f"{coordinates.name} stood still, although {base} moved; {_SENSOR_HINT}"
            )
    if fit.height > _WIDE_SWING and effect_in(fit, recording) < _WEAKENED:
        raise InfeasibleError(
            f"{coordinates.interface.command.name} no longer moves the machine as it did; see "
            "that the drive is on, and the sensors alive"
        )


def explain_no_fit(candidates: Sequence[Coordinates], recordings: Sequence[np.ndarray]) -> NoReturn:
    """After the strongest bursts. Raises InfeasibleError, or WrongModelError."""
    for coordinates in candidates:
        if coordinates.holds_for(recordings) and (fault := _fault(coordinates, recordings)):
            raise InfeasibleError(fault)
    raise WrongModelError("no angle moves as a hanging pendulum does")


def _fault(coordinates: Coordinates, recordings: Sequence[np.ndarray]) -> str:
    """Empty if the angle moves well, but is no hanging pendulum's."""
    swing, name = _swings(coordinates, recordings)[-1], coordinates.name
    fit = fit_pendulum(coordinates, recordings, 0) if swing else None
    if fit and fit.has_gravity and _hangs_opposite(fit):
        if swing > _CLEAR_SWING:
            return (
                f"{name} swings as a pendulum does, but not as the command would make one on a "
                "cart, an arm, a wheel or a motor; see that the drive is on"
            )
    elif fit and (fit.has_gravity or fit.is_driven or swing > _CLEAR_SWING):
        return ""
    fact = f"under {_amount(coordinates, _strongest(coordinates, recordings))}, "
    fact += f"{name} moved by only {math.degrees(swing):.2g} degrees"
    moves = np.max([np.ptp(coordinates.offsets(rows), axis=1) for rows in recordings], axis=0)
    others = zip(coordinates.others, moves / coordinates.rooms, strict=True)
    if moved := [signal.name for signal, move in others if move > 2 * VISIBLE_FRACTION]:
        return f"{fact}, although {moved[0]} moved; {_SENSOR_HINT}"
    return f"{fact}; the drive is off or far too weak, or the sensor is dead"


def explain_no_plan(fit: PendulumFit, recordings: Sequence[np.ndarray], time_s: float) -> NoReturn:
    """When no law swings the fit up. Raises InfeasibleError."""
    coordinates = fit.coordinates
    cause = f"the drive is too weak at {_amount(coordinates, 1)}"
    if fit.height > math.pi - _CLEAR_SWING / 2:
        cause = "the command cannot catch it there; see that it pushes both ways, and soon enough"
    elif fit.base:
        base = fit.base.signal
        farthest = max(np.abs(motion.offsets[base]).max() for motion in fit.motions)
        if farthest > coordinates.rooms[base] / 2:
            cause = f"{coordinates.others[base].name} has too little room" + (
                f", or {cause}" * (_strongest(coordinates, recordings) > _STRONGEST)
            )
    raise InfeasibleError(
        f"by its model of the machine, no law swings {coordinates.name} up and holds it within "
        f"{time_s:.3g} s; it got {math.degrees(fit.height):.0f} degrees from hanging, and {cause}"
    )


def _credible_fit(
    coordinates: Coordinates, recordings: Sequence[np.ndarray], max_delay: int
) -> PendulumFit | None:
    if not coordinates.holds_for(recordings):
        raise WrongModelError("no two signals are an angle's cosine and sine")
    swings = _swings(coordinates, recordings)
    # A weak drive or a short rail may allow no clear swing.
    is_all = _strongest(coordinates, recordings) > _STRONGEST or len(recordings) > _FEW_BURSTS
    least = _LEAST_SWING if is_all else _CLEAR_SWING
    if len(swings) < 2 or swings[-1] < least:
        return None
    fit = fit_pendulum(coordinates, recordings, max_delay)
    if not (fit and fit.has_gravity):
        if fit and fit.is_driven and swings[-2] > _WIDE_SWING:
            raise WrongModelError(f"gravity does not act on {coordinates.name}")
        return None
    if not _hangs_opposite(fit):
        if math.cos(coordinates.angles(recordings[0])[0]) < -math.cos(MAX_TILT):
            return None  # it did hang there at first, so the fit is wrong
        raise WrongModelError(f"{coordinates.name} does not hang opposite its target")
    return fit if fit.is_driven else None


def _hangs_opposite(fit: PendulumFit) -> bool:
    """Without a cost, the target is wherever upright is."""
    return abs(fit.tilt) <= MAX_TILT or not fit.coordinates.cost.terms


def _swings(coordinates: Coordinates, recordings: Sequence[np.ndarray]) -> list[float]:
    """Of each, the widest last."""
    return sorted(float(np.ptp(coordinates.angles(rows))) for rows in recordings)


def _strongest(coordinates: Coordinates, recordings: Sequence[np.ndarray]) -> float:
    return max(float(np.abs(coordinates.commands(rows)).max()) for rows in recordings)


def _amount(coordinates: Coordinates, fraction: float) -> str:
    """Of the command's reach."""
    return f"{fraction * coordinates.reach:.3g} {coordinates.interface.command.unit}".rstrip()
