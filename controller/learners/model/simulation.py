"""A fitted plant for the episode loop, with its drift and dry friction, to tune a controller on."""

import numpy as np

from ...design import Drive, Episodes, Plant
from ...jit import Bytes, Floats, FloatTable, Random, Struct, below, kernel, normal
from ...kalman import dot
from ...policy import Status
from .._base import Brief
from .fitted_plant import FittedPlant

_PROCESS_NOISE = 0.01  # of a full command, at each step: stands for all that is not modelled


class _Simulation(Struct):
    stepping: FloatTable  # [A B]
    C: FloatTable
    frictions: FloatTable
    trim: Floats  # of the commands
    process_noises: Floats
    starts: FloatTable  # rows of a state, then of what is added to C x: trim and set points
    drift_root: FloatTable
    drift: Floats  # of the state, in each step of this episode
    additions: Floats
    now: Floats  # x, then u
    ahead: Floats


def episodes_of(brief: Brief, plant: FittedPlant, drive: Drive, steps: int) -> Episodes:
    interface, linear = brief.interface, plant.linear
    (size, commands), signals = linear.B.shape, len(interface.signals)
    trim = np.array([*linear.trim.values()])
    additions = trim[:signals] + plant.starts * ~linear.C.any(axis=1)
    variances, directions = np.linalg.eigh(plant.drift_covariance)
    simulation = _Simulation(
        stepping=np.hstack([linear.A, linear.B]),
        C=linear.C,
        frictions=plant.frictions,
        trim=trim[-commands:],
        process_noises=_PROCESS_NOISE * np.ptp([c.span for c in interface.commands], axis=1) / 2,
        starts=np.hstack([plant.starts @ np.linalg.pinv(linear.C).T, additions]),
        drift_root=directions * np.sqrt(variances.clip(0)),
        drift=np.zeros(size),
        additions=np.zeros(signals),
        now=np.zeros(size + commands),
        ahead=np.zeros(size),
    )
    noises = zip(interface.signals, linear.noises.tolist(), strict=True)
    delays = zip(interface.command_names, linear.delays, strict=True)
    imperfections = {signal.name: {"noise": noise} for signal, noise in noises}
    imperfections |= {name: {"delay_samples": int(delay)} for name, delay in delays}
    machine = Plant(_reset, _step, simulation.memory, _Simulation)
    return brief.simulate(machine, imperfections, drive, steps)


@kernel
def _show(plant: _Simulation, outputs: Floats) -> None:
    for index in range(len(plant.C)):
        outputs[index] = dot(plant.C[index], plant.now) + plant.additions[index]


@kernel
def _reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    plant = _Simulation.at(memory)
    size, start = len(plant.ahead), below(random, len(plant.starts))
    for row in range(size):
        plant.now[row], plant.ahead[row] = plant.starts[start, row], normal(random)
    for row in range(size):
        plant.drift[row] = dot(plant.drift_root[row], plant.ahead)
    for index in range(len(plant.C)):
        plant.additions[index] = plant.starts[start, size + index]
    _show(plant, outputs)


@kernel
def _step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    plant = _Simulation.at(memory)
    size = len(plant.ahead)
    for index in range(len(commands)):
        noise = plant.process_noises[index] * normal(random)
        plant.now[size + index] = commands[index] - plant.trim[index] + noise
    for row in range(size):
        plant.ahead[row] = dot(plant.stepping[row], plant.now) + plant.drift[row]
    for rate in range(size):
        slowing = -plant.frictions[rate, rate]
        if slowing > 0:  # friction can stop a movement, but not turn it round
            fraction = min(max(plant.ahead[rate] / slowing, -1.0), 1.0)
            for row in range(size):
                plant.ahead[row] += plant.frictions[row, rate] * fraction
    for row in range(size):
        plant.now[row] = plant.ahead[row]
    _show(plant, outputs)
    return Status.RUNNING.value
