"""One episode of a frozen policy, step by step: as evaluation draws it, or as the user sets it."""

import copy
from collections.abc import Callable, Mapping
from math import isfinite
from numbers import Real
from typing import Any

from ...controller import InputError, Policy
from ...controller.jit import Bytes, Floats
from ...controller.policy import NO_MEMORY, Agent, Trace, frozen_agent
from ..engine import hold_reference
from ..task import Task
from .wiring import fitting_task

Profile = float | Callable[[float], float]  # a value, or a function of the time in seconds


def simulate(
    policy: Policy,
    task: Task | None = None,
    seed: int = 0,
    episode: int = 0,
    *,
    plant: Mapping[str, Any] | None = None,
    references: Mapping[str, Profile] | None = None,
    take_over: Mapping[str, float] | None = None,
) -> Trace:
    """One of the episodes that `evaluate` runs with this seed, step by step.

    `plant` replaces parameters, and `references` replace the drawn ones. With `take_over`, the
    drives held those commands until the start, and the policy takes over from them without a bump.
    Raises InputError.
    """
    task = fitting_task(policy, task)
    simulator, interface = task.simulator(seed, plant=plant), task.interface
    if not references and take_over is None:
        return simulator.trace(frozen_agent(policy), episode)
    controller, state = copy.copy(policy), simulator.episode
    if take_over is not None:
        controller.reset(present := interface.present_commands(take_over))
        state.imperfections.safe_commands[:] = present

    def set_references(step: int) -> None:
        for name, profile in (references or {}).items():
            value = profile(step * interface.period_s) if callable(profile) else profile
            reference = interface.reference_named(name)
            if not isinstance(value, Real):
                raise InputError(f"the reference {name} should be a number, not {value!r:.40}")
            signal, value = interface.followed(reference), float(value)
            if step and isfinite(value):  # as on a rig
                value = reference.saturated(signal, value)
            reference.require_in_range(signal, value)
            hold_reference(state, interface.references.index(reference), value)

    def act(memory: Bytes, commands: Floats) -> None:
        commands[:] = controller.step(simulator.sample)
        set_references(min(state.steps + 1, state.max_steps - 1))

    set_references(0)
    return simulator.trace(Agent(lambda *_: None, act, NO_MEMORY), episode)
