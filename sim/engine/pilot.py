"""Pilot episodes: the baseline's commands, shaken up, to see where a good policy may go."""

import numpy as np

from ...controller import Command
from ...controller.policy import Agent, Trace, schedule_agent
from .simulator import Simulator

_DROPPED_SHARES = (0.0, 0.25, 0.5)  # of the commands, in turn
_STRAY_COMMANDS = 3  # random ones in an episode, which may use what the baseline never does


def pilot_episodes(
    simulator: Simulator, baseline: Agent, command: Command, episodes: int
) -> list[Trace]:
    rng, traces = np.random.default_rng(0), []
    for episode in range(episodes):
        commands = simulator.trace(baseline.copy(), episode).commands
        commands = commands if len(commands) else np.array([command.safe])
        dropped = _DROPPED_SHARES[episode % len(_DROPPED_SHARES)]
        commands[rng.random(len(commands)) < dropped] = command.safe
        strays = rng.integers(len(commands), size=_STRAY_COMMANDS)
        commands[strays] = rng.choice(command.levels or command.span, _STRAY_COMMANDS)
        traces.append(simulator.trace(schedule_agent(commands), episode))
    return traces
