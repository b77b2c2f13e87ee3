"""A PI controller in floating point, with anti-windup, and a rule that tunes it."""

import numpy as np

from ..interface import Interface, TermData
from ..jit import Bytes, Floats, Struct, kernel
from ..policy import Agent, Status
from ..support import InputError


class _Pi(Struct):
    term: TermData
    operands: Floats
    gain: float
    integral_gain_per_step: float
    lowest: float
    highest: float
    slew: float
    safe: float
    integral: float = 0.0
    command: float = 0.0


def pi_agent(interface: Interface, term: TermData, gain: float, integral_gain: float) -> Agent:
    """Drives a term of the cost to zero. The gains are per unit of that term, after its scale."""
    command = interface.command
    controller = _Pi(
        term=term,
        operands=np.zeros(len(interface.signals) + 2),
        gain=gain,
        integral_gain_per_step=integral_gain * interface.period_s,
        lowest=command.span[0],
        highest=command.span[1],
        slew=interface.slew_counts(command) * command.counts.step,
        safe=command.safe,
    )
    return Agent(_observe, _act, controller.memory)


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


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    pi = _Pi.at(memory)
    if status == Status.FIRST:
        pi.integral = pi.command = pi.safe
    for index in range(len(signals)):
        pi.operands[index] = signals[index]
    term = pi.term
    error = (term.target + pi.operands[term.minus] - pi.operands[term.of]) * term.per_scale
    gathered = pi.integral_gain_per_step * error
    wanted = pi.gain * error + pi.integral + gathered
    low, high = max(pi.lowest, pi.command - pi.slew), min(pi.highest, pi.command + pi.slew)
    pi.command = min(max(wanted, low), high)
    # Anti-windup: do not integrate further into saturation.
    if (wanted - pi.command) * gathered <= 0:
        pi.integral += gathered


@kernel
def _act(memory: Bytes, commands: Floats) -> None:
    commands[0] = _Pi.at(memory).command
