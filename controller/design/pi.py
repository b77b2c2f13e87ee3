"""A rule that tunes a PI controller."""

import numpy as np

from ..jit import Floats
from ..support import InputError


def tune_pi(response: Floats, period_s: float) -> tuple[float, float]:
    """Gains from the response to a unit step, by Skogestad's rule for a delayed integrator.

    The steepest tangent gives the slope and the delay. Sampling adds a period to the delay.
    """
    slopes = np.diff(response) / period_s
    if not slopes.any():
        raise InputError("the command has no effect on the error, so give the gains")
    steepest = int(np.abs(slopes).argmax())
    delay_s = max(steepest * period_s - response[steepest] / slopes[steepest], 0.0) + period_s
    gain = 1 / (2 * slopes[steepest] * delay_s)
    return float(gain), float(gain / (8 * delay_s))
