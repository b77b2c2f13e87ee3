"""Pricing a frozen policy's samples as they come, so that a poor one is not left to run away."""

import math
from collections.abc import Iterator

from ...controller.policy import Status
from ...sim import Task
from ...sim.engine import Episode, judge, make_episode
from ...sim.task import Goal
from .messages import Tick


class CostMeter:
    """Each method passes on an episode's samples, and may end it early."""

    def __init__(self, task: Task, goal: Goal, steps: int) -> None:
        max_cost, self._cost = goal.max_cost, task.cost_for(goal)
        self._max_settled_cost = goal.episode_bounds.get("settled_cost", math.inf)
        self.has_a_bound = max_cost is not None and max_cost > 0
        self._interface, self._steps = task.interface, steps
        self._max_cost = max_cost if max_cost and self.has_a_bound else math.inf

    def until_settled(self, ticks: Iterator[Tick]) -> Iterator[Tick]:
        """Practice may leave the rig far off. The policy may bring it back, but not worsen it."""
        usual = self._max_cost / (self._steps if self._cost.episode == "sum" else 1)
        worst = None
        for tick, episode in self._priced(ticks):
            yield tick
            if not episode.steps:
                continue
            worst = worst or 2 * episode.cost
            if not usual < episode.cost < worst:
                return

    def until_too_dear(self, ticks: Iterator[Tick]) -> Iterator[Tick]:
        """Until no later step could bring the episode's costs within their bounds."""
        form = self._cost.episode
        for tick, episode in self._priced(ticks):
            yield tick
            if episode.settled_cost > self._max_settled_cost:
                return
            mean = episode.cost_total / (self._steps - episode.warm_up_steps)
            if {"sum": episode.cost_total, "mean": mean, "rms": mean**0.5}[form] > self._max_cost:
                return

    def _priced(self, ticks: Iterator[Tick]) -> Iterator[tuple[Tick, Episode]]:
        interface = self._interface
        names = [signal.name for signal in interface.observed]
        episode = make_episode(interface, names, self._steps * interface.period_s, self._cost)
        for number, tick in enumerate(ticks):
            episode.outputs[:] = tick.sample(interface)
            if number:
                episode.commands[:] = tick.commands
                judge(episode, Status.RUNNING.value)
            else:  # the first step is priced against these references
                episode.operands[: len(names)] = episode.outputs
            yield tick, episode
