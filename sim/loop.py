"""The one episode loop. It is compiled if both sides are kernels, and interpreted otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..controller.agent import Act, Agent, Observe, Status
from ..controller.compiled import Bytes, FloatTable, compiled, is_kernel, kernel
from ..controller.outcomes import Outcomes
from .plant import Plant, Reset, Step
from .rules import Rules, judge, measure, prepare

_NO_TRACE = np.empty((0, 0))
_STEPS_PER_CALL = 2_000_000  # about 0.2 s; Python sees Ctrl-C only between calls


@kernel
def _run_episodes(
    reset: Reset,
    step: Step,
    plant: Bytes,
    observe: Observe,
    act: Act,
    agent: Bytes,
    rules: Rules,
    first_episode: int,
    results: FloatTable,
    trace: FloatTable,
) -> None:
    """Fills a row of `results` for each episode, and of `trace` for each step while it has room."""
    random, outputs, signals = rules.random, rules.outputs, rules.operands[:-2]
    traced = 0
    for episode in range(len(results)):
        prepare(rules, first_episode + episode, plant)
        reset(plant, random, outputs)
        status = Status.RUNNING.value if measure(rules, 0.0) else Status.FAILED.value
        observe(agent, signals, rules.cost, Status.FIRST.value)
        while status == Status.RUNNING:
            command = act(agent)
            if traced < len(trace):
                for place in range(len(signals)):
                    trace[traced, place] = signals[place]
                trace[traced, len(signals)] = command
                traced += 1
            status = judge(rules, command, step(plant, random, command, outputs))
            observe(agent, signals, rules.cost, status)
        results[episode, 0] = rules.steps
        results[episode, 1] = status == Status.FAILED
        results[episode, 2] = rules.cost_total
        results[episode, 3] = rules.settled_cost


@dataclass(frozen=True)
class Trace:
    """One episode: each sample, and the command that answered it."""

    signals: FloatTable
    commands: np.ndarray
    failed: bool


@dataclass(frozen=True)
class World:
    """A plant under its task's rules. One thread uses it at a time."""

    plant: Plant
    rules: Rules
    episode_cost: Literal["mean", "rms", "sum"] = "mean"

    @property
    def batch(self) -> int:
        """How many episodes take a moment at most."""
        return max(1, _STEPS_PER_CALL // self.rules.max_steps)

    def run(self, agent: Agent, episodes: int, first: int = 0) -> Outcomes:
        """Run the episodes numbered from `first`. Those of one number share their randomness."""
        results = np.empty((episodes, 4))
        batch = self.batch
        for done in range(0, episodes, batch):
            self._loop(agent, first + done, results[done : done + batch], _NO_TRACE)
        steps, failed, cost, settled_cost = results.T
        if self.episode_cost != "sum":
            cost = cost / np.maximum(steps, 1)
        if self.episode_cost == "rms":
            cost = np.sqrt(cost)
        return Outcomes(steps.astype(np.int64), failed.astype(bool), cost, settled_cost)

    def trace(self, agent: Agent, episode: int = 0) -> Trace:
        results = np.empty((1, 4))
        rows = np.empty((self.rules.max_steps, len(self.rules.sensors) + 1))
        self._loop(agent, episode, results, rows)
        steps, failed, *_ = results[0]
        return Trace(rows[: int(steps), :-1], rows[: int(steps), -1], bool(failed))

    def _loop(self, agent: Agent, first: int, results: FloatTable, trace: FloatTable) -> None:
        sides = self.plant.reset, self.plant.step, agent.observe, agent.act
        interpreted = not all(map(is_kernel, sides))
        compile_sides(*filter(is_kernel, sides), interpreted=interpreted)
        loop: Any = _run_episodes
        loop = loop.py_func if interpreted else loop
        loop(*self.plant, *agent, self.rules, first, results, trace)


def compile_sides(*kernels: Callable[..., Any], interpreted: bool) -> None:
    """Compile these kernels and the loop's own, so that no step on a wire has to."""
    for function in (*kernels, *((prepare, measure, judge) if interpreted else (_run_episodes,))):
        compiled(function)
