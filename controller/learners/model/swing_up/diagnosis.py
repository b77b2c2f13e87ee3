"""What the recordings say of the machine: whether it is a pendulum, and why it does not come up."""

import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from ....interface import VISIBLE_FRACTION
from ..._base import InfeasibleError
from ..method import WrongModelError
from .coordinates import Coordinates
from .equations import Coefficient
from .fit import PendulumFit
from .identification import effect_in, fit_pendulum
from .law import MAX_TILT
from .motion import Motion

_CERTAIN = 8.0  # standard deviations
_LEAST_SWING, _CLEAR_SWING = 0.1, 0.3  # rad, over which gravity shows at all, and clearly
_FLICKER = 0.02  # rad: a dead sensor shows no more
_WEAKENED = 0.3  # of the command's usual effect
_JOLT = 0.3  # rad: a change of the base's speed would swing a free pole so far
_WIDE_SWING = 0.7  # rad: if it does not show over two of this, there is none
_COUPLINGS = Coefficient.AXIAL_COUPLING, Coefficient.PIVOT_COUPLING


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


def _credible_fit(
    coordinates: Coordinates, recordings: Sequence[np.ndarray], max_delay: int
) -> PendulumFit | None:
    if not coordinates.holds_for(recordings):
        raise WrongModelError("no two signals are an angle's cosine and sine")
    swings, fit = sorted(np.ptp(coordinates.angles(rows)) for rows in recordings), None
    is_strongest = np.abs(coordinates.commands(recordings[-1])).max() > 0.9
    if len(swings) > 1 and swings[-1] > (_LEAST_SWING if is_strongest else _CLEAR_SWING):
        fit = fit_pendulum(coordinates, recordings, max_delay)
    if not fit or fit.certainty(Coefficient.GRAVITY, Coefficient.TILT) < _CERTAIN:
        if fit and _is_driven(fit) and swings[-2] > _WIDE_SWING:
            raise WrongModelError(f"gravity does not act on {coordinates.name}")
        return None
    if not coordinates.cost.terms:  # the target is wherever upright is
        fit = fit_pendulum(coordinates.turned(fit.upright), recordings, max_delay) or fit
    if abs(fit.upright) > MAX_TILT:
        if np.cos(fit.coordinates.angles(recordings[0])[0]) < -math.cos(MAX_TILT):
            return None  # it did hang there at first, so the fit is wrong
        raise WrongModelError(f"{coordinates.name} does not hang opposite its target")
    return fit if _is_driven(fit) else None


def _is_driven(fit: PendulumFit) -> bool:
    return min(fit.certainty(*_COUPLINGS), fit.certainty(Coefficient.GAIN)) > _CERTAIN


def require_a_sound_machine(fit: PendulumFit, recording: np.ndarray) -> None:
    """That the angle and the drive still work, as they did for the fit. Raises InfeasibleError."""
    coordinates = fit.coordinates
    angles = coordinates.angles(recording)[::-1]
    still_steps = np.count_nonzero(np.maximum.accumulate(np.abs(angles - angles[0])) < _FLICKER / 5)
    if fit.base and still_steps >= max(fit.steps_in(0.1), 8):
        speeds = Motion(coordinates, recording[-still_steps:], fit.base, fit.window).states[:, -1]
        if np.ptp(speeds) * abs(fit.mean[[*_COUPLINGS]].sum()) > _JOLT * fit.frequency:
            base = coordinates.others[fit.base.index].name
            raise InfeasibleError(
                f"{coordinates.name} stood still, although {base} moved; see that its sensor is "
                "alive, and the pole free"
            )
    if fit.height > _WIDE_SWING and effect_in(fit, recording) < _WEAKENED:
        raise InfeasibleError(
            f"{coordinates.interface.command.name} no longer moves the machine as it did; see "
            "that the drive is on, and the sensors alive"
        )


def explain_no_fit(coordinates: Coordinates, recordings: Sequence[np.ndarray]) -> NoReturn:
    """After the strongest bursts. Raises InfeasibleError, or WrongModelError."""
    swing, name = _widest_swing(coordinates, recordings), coordinates.name
    command = coordinates.interface.command
    is_at_the_target = np.cos(coordinates.angles(recordings[-1])[0]) > 0  # as a crane's load is
    fit = fit_pendulum(coordinates, recordings, 0) if swing > _LEAST_SWING else None
    if fit and fit.certainty(Coefficient.GRAVITY) > _CERTAIN and abs(fit.upright) < MAX_TILT:
        raise InfeasibleError(
            f"{name} swings as a pendulum does, but not as {command.name} would make one on a "
            "cart, an arm, a wheel or a motor"
        )
    if swing > (_FLICKER if is_at_the_target else _LEAST_SWING):
        raise WrongModelError(f"{name} does not move as a pendulum does")
    most = max(np.abs(coordinates.commands(rows)).max() for rows in recordings) * coordinates.reach
    fact = f"under {most:.3g} {command.unit}".rstrip()
    fact += f", {name} moved by only {math.degrees(swing):.2g} degrees"
    moves = np.max([np.ptp(coordinates.offsets(rows), axis=1) for rows in recordings], axis=0)
    others = zip(coordinates.others, moves / coordinates.rooms, strict=True)
    if moved := [signal.name for signal, move in others if move > 2 * VISIBLE_FRACTION]:
        raise InfeasibleError(
            f"{fact}, although {moved[0]} moved; see that its sensor is alive, and the pole free"
        )
    raise InfeasibleError(f"{fact}; the drive is off or far too weak, or the sensor is dead")


def explain_no_plan(fit: PendulumFit, recordings: Sequence[np.ndarray], time_s: float) -> NoReturn:
    """When no law swings the fit up. Raises InfeasibleError."""
    coordinates, command = fit.coordinates, fit.coordinates.interface.command
    height = math.degrees(fit.height)
    most = max(np.abs(coordinates.commands(rows)).max() for rows in recordings)
    cause = f"the drive is too weak at {coordinates.reach:g} {command.unit}".rstrip()
    if fit.base and most < 0.9:
        cause = f"{coordinates.others[fit.base.index].name} has too little room"
    raise InfeasibleError(
        f"by its model of the machine, no law swings {coordinates.name} up and holds it within "
        f"{time_s:.3g} s; it got to {height:.0f} degrees from hanging, and {cause}"
    )


def _widest_swing(coordinates: Coordinates, recordings: Sequence[np.ndarray]) -> float:
    return max(float(np.ptp(coordinates.angles(rows))) for rows in recordings)
