"""Logs of simulated rigs whose true values are known."""

import numpy as np

from rigloop.controller.agent import NO_MEMORY, Agent
from rigloop.sim.fitting.samples import Measurements


def logged(task, decide, seed=0, duration_s=20, **changes):
    """`decide(signals)` gives each command. `changes` are for `Task.world`."""
    latest = []

    def observe(memory, signals, cost, status):
        latest[:] = signals

    agent = Agent(observe, lambda memory: float(decide(latest)), NO_MEMORY)
    trace = task.world(seed, duration_s=duration_s, **changes).trace(agent)
    names = [signal.name for signal in task.interface.signals]
    time_s = task.interface.period_s * np.arange(len(trace.commands))
    return Measurements(time_s, dict(zip(names, trace.signals.T, strict=True)), trace.commands)


def dithered(policy, amplitude, seed=0):
    random = np.random.default_rng(seed)
    policy.reset()
    span = policy.interface.command.span
    return lambda signals: np.clip(policy.step(signals) + amplitude * random.uniform(-1, 1), *span)
