"""A fitted plant for the episode loop, to tune a controller on. Each episode draws a member."""

from typing import Any, Final

import numpy as np

from ....design import Drive, Episodes, Plant
from ....jit import Bytes, Floats, FloatTable, Ints, Random, Struct, below, kernel, normal
from ....kalman import dot
from ....policy import Status
from ..._base import Brief
from .fitted_plant import FittedPlant

_PROCESS_NOISE = 0.003  # of a full command, at each step: stands for all that is not modelled
# A fit under dither cannot tell whether friction sticks, which leaves a steady error, or creeps,
# which lets a command chatter. So members take turns: it takes this many steps to stop them.
_STOPPING_STEPS = 1.0, 2.0, 3.0, 5.0, 10.0
# The sensors are a little worse than the fit's, since chatter depends on what it cannot see.
_NOISIER, _COARSER = 1.1, 1.3


class _Simulation(Struct):
    """A member is a row of [A B frictions drift start] for each state, then what is added to C x,
    and last its stopping steps.

    Column i of `frictions` is added to the state while speed i is above its standstill.
    """

    members: FloatTable
    member: Floats  # this episode's
    C: FloatTable
    speeds: Final[Ints]
    standstills: Floats
    trim: Floats  # of the commands
    process_noises: Floats
    now: Floats  # x, then u
    ahead: Floats


def episodes_of(brief: Brief, plant: FittedPlant, drive: Drive, steps: int) -> Episodes:
    interface, linear, ensemble = brief.interface, plant.linear, plant.ensemble
    (size, commands), signals = linear.B.shape, len(interface.signals)
    trim, has_friction = np.array([*linear.trim.values()]), ensemble.frictions.any(axis=(0, 1))
    frictions = ensemble.B @ ensemble.frictions[..., has_friction]
    rows = np.dstack([ensemble.A, ensemble.B, frictions, ensemble.drift, ensemble.starts])
    additions, stopping = (
        trim[:signals] + ensemble.set_points,
        np.resize(_STOPPING_STEPS, len(rows)),
    )
    members = np.column_stack([rows.reshape(len(rows), -1), additions, stopping])
    simulation = _Simulation(
        members=members,
        member=members[0],
        C=linear.C,
        speeds=plant.speeds[has_friction],
        standstills=plant.standstills[has_friction],
        trim=trim[-commands:],
        process_noises=_PROCESS_NOISE * np.ptp([c.span for c in interface.commands], axis=1) / 2,
        now=np.zeros(size + commands),
        ahead=np.zeros(size),
    )
    imperfections: dict[str, Any] = {
        name: {"delay_samples": int(delay)}
        for name, delay in zip(interface.command_names, linear.delays, strict=True)
    }
    for index, signal in enumerate(interface.signals):
        imperfections[signal.name] = {
            "noise": _NOISIER * float(plant.noises[index]),
            "step": _COARSER * float(plant.steps[index]),
            "offset": {"joint": ensemble.offsets[:, index].tolist()},
        }
    machine = Plant(_reset, _step, simulation.memory, _Simulation)
    return brief.simulate(machine, brief.cost, imperfections, drive, steps)


@kernel
def _width(plant: _Simulation) -> int:
    """Of a state's row in a member."""
    return len(plant.now) + len(plant.speeds) + 2


@kernel
def _show(plant: _Simulation, outputs: Floats) -> None:
    additions = len(plant.ahead) * _width(plant)
    for index in range(len(plant.C)):
        outputs[index] = dot(plant.C[index], plant.now) + plant.member[additions + index]


@kernel
def _reset(memory: Bytes, random: Random, outputs: Floats) -> None:
    plant = _Simulation.at(memory)
    drawn = below(random, len(plant.members))
    for index in range(len(plant.member)):
        plant.member[index] = plant.members[drawn, index]
    for row in range(len(plant.ahead)):
        plant.now[row] = plant.member[(row + 1) * _width(plant) - 1]
    _show(plant, outputs)


@kernel
def _step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
    plant = _Simulation.at(memory)
    member, size, width = plant.member, len(plant.ahead), _width(plant)
    for index in range(len(commands)):
        noise = plant.process_noises[index] * normal(random)
        plant.now[size + index] = commands[index] - plant.trim[index] + noise
    for row in range(size):
        total = member[(row + 1) * width - 2]
        for column in range(len(plant.now)):
            total += member[row * width + column] * plant.now[column]
        plant.ahead[row] = total
    for index in range(len(plant.speeds)):
        speed, column = plant.speeds[index], len(plant.now) + index
        slowing = -member[speed * width + column]
        if slowing > 0:  # friction can stop a movement, but not turn it round
            fraction = (plant.ahead[speed] - plant.standstills[index]) / slowing
            fraction = min(max(fraction / member[len(member) - 1], -1.0), 1.0)
            for row in range(size):
                plant.ahead[row] += member[row * width + column] * fraction
    for row in range(size):
        plant.now[row] = plant.ahead[row]
    _show(plant, outputs)
    return Status.RUNNING.value
