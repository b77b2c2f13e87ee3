"""Tuning an LQR's gains for the loop that a policy really closes.

An LQR assumes exact states and a linear plant. A policy has noisy signals, rates from differences,
which lag and amplify a sensor's steps, and a command with bounds; and dry friction makes it sway.
So the gains are moved to where the fitted model, run with all of that, has the lowest cost.
"""

from dataclasses import dataclass

import numpy as np

from ...design import LinearLaw, LinearModel, cost_weights, design_lqr
from ...interface import Cost, Input, Interface, Signal
from ...jit import Floats, compiled
from .relief import Relief
from .rollout import Loop, mean_cost

# Other drives, as strength and extra samples of delay. Their costs count too, which buys margins.
_OTHER_DRIVES = ((0.7, 0), (1.4, 0), (1.0, 1))
_SHAKING = 0.01  # of a full command, at each step: stands for all that is not modelled
_CAUTIONS = (1, 10, 100, 1000)  # of the LQRs to start from
_RELEASES = 6
_RELEASE_SIZE = 0.7  # of the ready window
_RELEASE_WEIGHT = 0.25  # they are far worse than usual: it must hold them, but need not hurry
_STEPS, _SETTLING_STEPS = 800, 200
_POPULATION, _GENERATIONS = 24, 35


@dataclass(frozen=True)
class Conditions:
    """Whatever has a row for each state is zero in those that are not fitted."""

    noise: np.ndarray  # the standard deviation of each state's sensor
    drift_covariance: np.ndarray  # of what is added to the state at every step of an episode
    frictions: np.ndarray
    relief: Relief | None
    unpriced: str | None  # a sum that the task does not have
    command_room: tuple[float, float]  # about the command at rest
    episode_steps: int
    pace: int
    margin_weight: float  # of the other drives together, where the fitted one has 1


def tune(lqr: LinearLaw, cost: Cost, model: LinearModel, conditions: Conditions) -> LinearLaw:
    from scipy.optimize import differential_evolution

    random = np.random.default_rng(0)
    loop, run = _loop(lqr.interface, cost, model, conditions, random), compiled(mean_cost)

    def objective(gains: Floats) -> float:
        gains = np.ascontiguousarray(gains)
        others = [
            run(loop, gains, strength, model.delay + late) for strength, late in _OTHER_DRIVES
        ]
        return run(loop, gains, 1.0, model.delay) + conditions.margin_weight * float(
            np.mean(others)
        )

    designs = [design_lqr(lqr.interface, cost, model, caution) for caution in _CAUTIONS]
    starts = np.array([[*design.gains.values()] for design in designs])
    reach = 2 * np.abs(starts).max(axis=0) + 1e-12
    reach[len(model.states) :] = 1.5  # feeding commands back also smooths them
    members = np.resize(starts, (_POPULATION, len(reach)))
    varied = members[len(starts) :]
    varied *= random.uniform(0.5, 1.1, (len(varied), 1)) * random.uniform(0.8, 1.2, varied.shape)
    varied[:, len(model.states) :] += random.uniform(0, 0.7, (len(varied), model.delay))
    best = differential_evolution(
        objective,
        [*zip(-reach, reach, strict=True)],
        init=members,  # pyright: ignore[reportArgumentType]
        strategy="currenttobest1bin",
        recombination=0.9,
        maxiter=_GENERATIONS,
        tol=0,
        polish=False,
        seed=random,  # pyright: ignore[reportCallIssue]
    )
    return LinearLaw(lqr.interface, dict(zip(lqr.gains, best.x.tolist(), strict=True)))


def _loop(
    interface: Interface,
    cost: Cost,
    model: LinearModel,
    conditions: Conditions,
    random: np.random.Generator,
) -> Loop:
    """The same releases, drifts and noise then serve all gains."""
    states, command, relief = [*model.states], interface.command, conditions.relief
    items = [interface.quantity(name) for name in states]
    sizes = np.array([np.ptp(interface.span(name)) / 2 for name in states])
    sources = [
        states.index(item.of[0]) if isinstance(item, Input) and item.kind == "rate" else -1
        for item in items
    ]
    is_sum = np.array([isinstance(item, Input) and item.kind == "sum" for item in items])
    is_limited = [isinstance(item, Signal) and item.limits is not None for item in items]
    ready = [
        np.ptp(item.ready) / 2 if isinstance(item, Signal) and item.ready else size / 4
        for item, size in zip(items, sizes, strict=True)
    ]
    is_released = ~is_sum & (np.array(sources) < 0)
    signs = random.choice([-1.0, 1.0], (_RELEASES, len(states))) * is_released
    weights, effort = cost_weights(interface, cost, states)
    weights = np.diag(weights) * [name != conditions.unpriced for name in states]
    spreads = [*conditions.noise, _SHAKING * np.ptp(command.span) / 2]
    step_weights = _step_weights(conditions)
    return Loop(
        transition=model.transition,
        drive=model.drive,
        frictions=conditions.frictions,
        sources=np.array(sources),
        clamps=np.where(is_sum, sizes, np.inf),
        limits=np.where(is_limited, sizes, 1e3 * sizes),
        weights=weights,
        effort=effort,
        failure_cost=float(weights @ sizes**2),
        lowest=conditions.command_room[0],
        highest=conditions.command_room[1],
        slew=(command.slew_per_s or np.inf) * interface.period_s,
        period_s=interface.period_s,
        relieved=states.index(relief.rate) if relief else 0,
        relief=relief.size if relief else 0.0,
        creep=relief.creep if relief else 1.0,
        starts=signs * ready * _RELEASE_SIZE,
        drifts=_drifts(conditions.drift_covariance, random),
        step_weights=step_weights,
        noise=random.standard_normal((len(step_weights), len(spreads))) * spreads,
        state=np.zeros(len(states)),
        next_state=np.zeros(len(states)),
        readings=np.zeros(len(states)),
        last_readings=np.zeros(len(states)),
        sent=np.zeros(model.delay + 2),
    )


def _step_weights(conditions: Conditions) -> Floats:
    """What follows the settling stands for all the rest of an episode."""
    steps, settling = _STEPS * conditions.pace, _SETTLING_STEPS * conditions.pace
    rest = max(conditions.episode_steps - settling, 0) / (steps - settling)
    weights = np.where(np.arange(steps) < settling, _RELEASE_WEIGHT, rest)
    return weights / weights.sum()


def _drifts(covariance: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """So few draws are scaled to have just the variance that is wanted."""
    draws = random.standard_normal((_RELEASES, len(covariance)))
    variances, directions = np.linalg.eigh(covariance)
    return draws * np.sqrt(variances.clip(0) / np.square(draws).mean(axis=0)) @ directions.T
