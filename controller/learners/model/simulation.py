"""Episodes of a fitted plant, with its noise, drift and dry friction, for tuning a controller."""

from collections.abc import Sequence

import numpy as np

from ...design import ClosedLoop, Drive, Episodes, act, observe
from ...interface import TermData, step_cost
from ...jit import Bytes, Floats, FloatTable, Ints, Struct, compiled, kernel
from ...kalman import dot
from ...policy import Agent, Status
from .._base import Brief
from .fitted_plant import FittedPlant

_PROCESS_NOISE = 0.01  # of a full command, at each step: stands for all that is not modelled


class _Simulation(Struct):
    """Whatever is drawn at random is drawn before, so that every controller meets the same."""

    stepping: FloatTable  # [A B]
    C: FloatTable
    frictions: FloatTable
    delays: Ints
    trim: Floats  # of the commands
    terms: Sequence[TermData]
    starts: FloatTable  # a row for each episode
    disturbances: FloatTable  # of the state; a row for each step of each episode
    additions: FloatTable  # to C x, likewise: trim, noise, set points and references
    now: Floats  # x, then the u that acts
    ahead: Floats
    sent: FloatTable  # the newest first
    operands: Floats  # of the terms
    steps: int = 0
    failures: int = 0


def episodes_of(brief: Brief, plant: FittedPlant, drive: Drive, count: int, steps: int) -> Episodes:
    interface, linear, random = brief.interface, plant.linear, np.random.default_rng(0)
    (size, commands), signals = linear.B.shape, len(interface.signals)
    trim = np.array([*linear.trim.values()])
    starts = np.resize(plant.starts, (count, signals))
    additions = np.tile(trim[:-commands], (count, steps + 1, 1))
    additions[..., :signals] += linear.noises * random.standard_normal((count, steps + 1, signals))
    additions[..., :signals] += (starts * ~linear.C.any(axis=1))[:, np.newaxis]
    for index, reference in enumerate(interface.references, signals):
        hold = round((reference.hold_s or 0) / interface.period_s) or steps
        arc = interface.observed[index].arc(reference.range)
        values = random.uniform(*arc, (count, steps // hold + 1))
        additions[..., index] = values[:, np.arange(steps + 1).clip(0, steps - 1) // hold]
    halves = np.ptp([command.span for command in interface.commands], axis=1) / 2
    pushes = _PROCESS_NOISE * halves * random.standard_normal((count, steps + 1, commands))
    drifts = _drifts(plant.drift_covariance, count, random)[:, np.newaxis]
    delays = np.array([*map(drive.delay, linear.delays)])
    simulation = _Simulation(
        stepping=np.hstack([linear.A, drive.gain * linear.B]),
        C=np.pad(linear.C, ((0, len(interface.references)), (0, commands))),
        frictions=plant.frictions,
        delays=delays,
        trim=trim[-commands:],
        terms=brief.cost.data(interface),
        starts=starts @ np.linalg.pinv(linear.C).T,
        disturbances=(drifts + pushes @ linear.B.T).reshape(-1, size),
        additions=additions.reshape(count * (steps + 1), -1),
        now=np.zeros(size + commands),
        ahead=np.zeros(size),
        sent=np.zeros((delays.max() + 1, commands)),
        operands=np.zeros(len(trim) + 1),
    )

    def run(agent: Agent) -> tuple[int, int]:
        compiled(_run)(simulation, agent.memory)
        return simulation.steps, simulation.failures

    return run


def _drifts(covariance: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """So few draws are scaled to have just the variance that is wanted."""
    draws = random.standard_normal((count, len(covariance)))
    variances, directions = np.linalg.eigh(covariance)
    return draws * np.sqrt(variances.clip(0) / np.square(draws).mean(axis=0)) @ directions.T


@kernel
def _advance(plant: _Simulation, commands: Floats, disturbance: Floats) -> None:
    size = len(plant.ahead)
    for index in range(len(commands)):
        for age in range(len(plant.sent) - 1, 0, -1):
            plant.sent[age, index] = plant.sent[age - 1, index]
        plant.sent[0, index] = commands[index] - plant.trim[index]
        plant.now[size + index] = plant.sent[plant.delays[index], index]
    for row in range(size):
        plant.ahead[row] = dot(plant.stepping[row], plant.now) + disturbance[row]
    for rate in range(size):
        slowing = -plant.frictions[rate, rate]
        if slowing > 0:  # friction can stop a movement, but not turn it round
            fraction = min(max(plant.ahead[rate] / slowing, -1.0), 1.0)
            for row in range(size):
                plant.ahead[row] += plant.frictions[row, rate] * fraction
    for row in range(size):
        plant.now[row] = plant.ahead[row]


@kernel
def _run(plant: _Simulation, memory: Bytes) -> None:
    length, width = len(plant.additions) // len(plant.starts), len(plant.C)
    sample, commands = plant.operands[:width], plant.operands[width:-1]
    plant.steps = plant.failures = 0
    for episode in range(len(plant.starts)):
        for row in range(len(plant.ahead)):
            plant.now[row] = plant.starts[episode, row]
        plant.sent[:] = 0.0
        for step in range(length):
            row = episode * length + step
            if step:
                act(memory, commands)
                _advance(plant, commands, plant.disturbances[row])
                plant.steps += 1
            for index in range(width):
                sample[index] = dot(plant.C[index], plant.now) + plant.additions[row, index]
            cost = step_cost(plant.terms, plant.operands)
            observe(memory, sample, cost, Status.RUNNING if step else Status.FIRST)
            if not ClosedLoop.at(memory).program.running:
                plant.failures += 1
                break
