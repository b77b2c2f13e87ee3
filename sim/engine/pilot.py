"""Pilot episodes: the baseline's commands, perturbed, to see where a good policy may go."""

from collections.abc import Sequence

import numpy as np

from ...controller import Command
from ...controller.policy import Agent, Trace, schedule_agent
from .simulator import Simulator

_DROPPED_FRACTIONS = (0.0, 0.25, 0.5)  # of the commands, in turn
_STRAY_COMMANDS = 3  # random ones in an episode, which may use what the baseline never does


def pilot_episodes(
    simulator: Simulator, baseline: Agent, commands: Sequence[Command], episodes: int
) -> list[Trace]:
    rng, traces = np.random.default_rng(0), []
    for episode in range(episodes):
        rows = simulator.trace(baseline.copy(), episode).command_rows
        rows = rows if len(rows) else np.array([[command.safe for command in commands]])
        dropped = _DROPPED_FRACTIONS[episode % len(_DROPPED_FRACTIONS)]
        for command, sent in zip(commands, rows.T, strict=True):
            sent[rng.random(len(sent)) < dropped] = command.safe
            strays = rng.integers(len(sent), size=_STRAY_COMMANDS)
            sent[strays] = rng.choice(command.levels or command.span, _STRAY_COMMANDS)
        traces.append(simulator.trace(schedule_agent(rows), episode))
    return traces
