"""A fitted pendulum for the episode loop, to tune a law on. Each episode draws a member."""

import math
from typing import Any, Final

import numpy as np

from ....design import Drive, Episodes, Plant
from ....interface import Cost
from ....jit import Bytes, Floats, FloatTable, Random, Struct, below, kernel, normal
from ....jit.elementary import sine_and_cosine
from ....kalman import dot
from ....policy import Status
from ..._base import Brief
from ..signals import sensor_step
from .equations import STATES, Coefficient, advance
from .fit import PendulumFit

MEMBERS = 1024  # always, so that one compiled loop serves
_SHOWN = STATES + 3  # the states, 1, and the cosine and the sine
_LONGEST_STEP = 0.6  # times the quickest rate of change
_PROCESS_NOISE = 0.01  # of the reach, at each step: stands for all that is not modelled
# What is doubted whatever the fit says, as the deviation of a logarithm.
_DOUBTS = {
    Coefficient.GRAVITY: 0.01,
    Coefficient.AXIAL_COUPLING: 0.03,
    Coefficient.PIVOT_COUPLING: 0.03,
    Coefficient.POLE_DAMPING: 0.3,
    Coefficient.GAIN: 0.08,
    Coefficient.DAMPING: 0.15,
    Coefficient.FRICTION: 0.3,
}
_POSTERIOR, _BETWEEN_EPISODES = 1.5, 1.3  # times their deviations
_TILT = 0.006  # rad: an encoder's zero moves from one start-up to the next
_OTHER_DRIVES, _GAINS = 0.15, np.geomspace(0.75, 1.8, 32)
_MORE_LAG = 0.3  # of what is left to 1


class _Simulation(Struct):
    members: FloatTable  # the coefficients, the actuator's lag, and the first state
    member: Floats  # this episode's
    readout: FloatTable  # each signal, from what is shown
    shows_sines: Final[int]
    safe: float
    per_reach: float
    period_s: float
    substeps: int
    shown: Floats
    acting: float = 0.0


def ensemble(fit: PendulumFit, random: np.random.Generator, doubt: float) -> np.ndarray:
    """The coefficients and the lag of machines that the fit leaves possible.

    `doubt` scales what is doubted beyond the recordings.
    """
    values, vectors = np.linalg.eigh(_correlations(fit.covariance))
    root = np.sqrt(np.diag(fit.covariance))[:, np.newaxis] * vectors * np.sqrt(values.clip(0))
    members = fit.mean + _POSTERIOR * random.standard_normal((MEMBERS, len(root))) @ root.T
    # A gentle episode says little of its machine.
    weights = np.array([np.ptp(motion.angle).clip(1e-9, 2) ** 2 for motion in fit.motions])
    mixtures = random.standard_normal((MEMBERS, len(weights))) * np.sqrt(weights / weights.sum())
    members += _BETWEEN_EPISODES * mixtures @ (fit.episodes - fit.mean)
    for coefficient, deviation in _DOUBTS.items():
        members[:, coefficient] *= np.exp(doubt * deviation * random.standard_normal(MEMBERS))
    members[:, Coefficient.TILT] += _TILT * fit.frequency**2 * random.standard_normal(MEMBERS)
    for coefficient in Coefficient.POLE_FRICTION, Coefficient.FRICTION:  # it never drives
        members[:, coefficient] = members[:, coefficient].clip(max=0)
    lags = (
        fit.actuator.lag + (1 - fit.actuator.lag) * doubt * _MORE_LAG * random.random(MEMBERS) ** 2
    )
    # Some have another drive altogether, which buys margins.
    others = random.random((2, MEMBERS)) < doubt**2 * _OTHER_DRIVES
    members[others[0], Coefficient.GAIN] *= random.choice(_GAINS, others[0].sum())
    lags[others[1]] = 1 / (2 - lags[others[1]])  # a sample later, since the mean is lag / (1 - lag)
    return np.column_stack([members, lags])


class Simulations:
    def __init__(self, brief: Brief, fit: PendulumFit) -> None:
        traces = [motion.recording for motion in fit.motions]
        self._brief, self._fit, interface = brief, fit, brief.interface
        dead_band = fit.actuator.dead_band * fit.coordinates.reach
        self._imperfections: dict[str, Any] = {
            interface.command.name: {"delay_samples": fit.actuator.delay, "dead_band": dead_band}
        }
        for index, signal in enumerate(interface.signals):
            step = sensor_step(signal, traces, index)
            noise = _noise([interface.unwrapped(trace)[:, index] for trace in traces])
            noise = max(noise**2 - step**2 / 6, 0) ** 0.5
            self._imperfections[signal.name] = {"step": step, "noise": noise}

    def episodes(self, members: np.ndarray, cost: Cost, drive: Drive, steps: int) -> Episodes:
        """`members` are those of an ensemble, each followed by its first state."""
        coordinates, interface = self._fit.coordinates, self._brief.interface
        simulation = _Simulation(
            members=members,
            member=members[0],
            readout=readout_of(self._fit),
            shows_sines=len(coordinates.pole) - 1,
            safe=interface.command.safe,
            per_reach=1 / coordinates.reach,
            period_s=interface.period_s,
            substeps=substeps_of(self._fit),
            shown=np.ones(_SHOWN),
        )
        plant = Plant(_reset, _step, simulation.memory, _Simulation)
        return self._brief.simulate(plant, cost, self._imperfections, drive, steps)


def substeps_of(fit: PendulumFit) -> int:
    quickest = max(2 * fit.frequency, abs(fit.mean[Coefficient.DAMPING]))
    return min(math.ceil(quickest * fit.coordinates.interface.period_s / _LONGEST_STEP), 8)


def readout_of(fit: PendulumFit) -> np.ndarray:
    """Each signal from the states, 1, and the angle's cosine and sine."""
    coordinates = fit.coordinates
    signals, (first, *second) = coordinates.interface.signals, coordinates.columns(coordinates.pole)
    readout = np.zeros((len(signals), _SHOWN))
    readout[:, STATES] = [np.mean(signal.ready_window) for signal in signals]
    others = coordinates.columns(coordinates.others)
    readout[others, 1:STATES], readout[others, STATES] = fit.readout, coordinates.centres
    if second:
        cosine, sine = math.cos(coordinates.origin), math.sin(coordinates.origin)
        readout[[first, *second], STATES:] = [[0, cosine, -sine], [0, sine, cosine]]
    else:
        readout[first, [0, STATES]] = np.array([1, coordinates.origin]) / coordinates.radians
    return readout


def _correlations(covariance: np.ndarray) -> np.ndarray:
    deviations = np.sqrt(np.diag(covariance)) + 1e-100
    return covariance / np.outer(deviations, deviations)


def _noise(columns: list[np.ndarray]) -> float:
    """From the median size of the fourth differences, in which the motion has next to no part."""
    sizes = [np.median(np.abs(np.diff(column, 4))) for column in columns if len(column) > 8]
    return float(np.quantile(sizes, 0.25)) / (0.6745 * 70**0.5) if sizes else 0.0


@kernel
def _show(plant: _Simulation, outputs: Floats) -> None:
    if plant.shows_sines:
        plant.shown[STATES + 2], plant.shown[STATES + 1] = sine_and_cosine(plant.shown[0])
    for index in range(len(plant.readout)):
        outputs[index] = dot(plant.readout[index], plant.shown)


@kernel
def _reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    plant = _Simulation.at(memory)
    drawn = below(random, len(plant.members))
    for index in range(len(plant.member)):
        plant.member[index] = plant.members[drawn, index]
    for index in range(STATES):
        plant.shown[index] = plant.member[len(plant.member) - STATES + index]
    plant.acting = 0.0
    _show(plant, outputs)


@kernel
def _step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    plant = _Simulation.at(memory)
    lag = plant.member[len(plant.member) - STATES - 1]
    command = (commands[0] - plant.safe) * plant.per_reach + _PROCESS_NOISE * normal(random)
    plant.acting = lag * plant.acting + (1 - lag) * command
    advance(plant.member, plant.shown, plant.acting, plant.period_s, plant.substeps)
    _show(plant, outputs)
    return Status.RUNNING.value
