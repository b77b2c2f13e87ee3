"""Where training runs its episodes: in simulation, here, or on a rig."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Protocol

from ...controller import InputError
from ...controller.design import AS_BUILT, Drive
from ...controller.learners import Round
from ...controller.policy import Agent, Outcomes, Trace
from ..engine import Simulator
from ..task import Goal, GoalResult, Purpose, Task
from .confirmation import Confirmation

_DEMONSTRATIONS = 12
_HOPELESS_STARTS = 50
_EPISODES_FOR_EACH_OF_A_DRIVE = 2
# What a confirmation may take: seconds, at usual speeds. A clock would spoil the seed's promise.
_COMPILED_STEPS, _INTERPRETED_STEPS = 200_000_000, 200_000
_STEPS_AT_ONCE = 2000  # of an interpreted plant, which Ctrl-C waits for


class ClosedError(Exception):
    """No more episodes can be run. The message says why."""


class TrainingBackend(Protocol):
    """`first` numbers the first episode. Whatever runs episodes may raise ClosedError."""

    is_a_rig: bool

    def goals_for(self, maker: str) -> Sequence[Goal]:
        """What a policy must meet. `maker` is a warm start's own learner, and else empty."""
        ...

    def practise(self, wanted: Round, first: int) -> list[Outcomes]: ...

    def demonstrate(self, teacher: Agent, first: int) -> list[Trace]:
        """The episodes of a warm start."""
        ...

    def compare(self, agent: Agent) -> Outcomes:
        """The episodes that rank a frozen policy, as alike as can be each time."""
        ...

    def attempt(self, goal: Goal, agent: Agent, first: int) -> Iterator[Outcomes]:
        """The goal's episodes, in batches."""
        ...

    def judge(self, goal: Goal, outcomes: Outcomes, first: int) -> GoalResult: ...

    def confirm(
        self, met: GoalResult, agent: Agent, first: int, missed_steps: int
    ) -> Iterator[tuple[int, str]]:
        """Further episodes, to rule out luck: the steps of each batch, and at last any doubt.

        `missed_steps` is how long the checks lasted in which other policies missed this goal.
        """
        ...

    def calls_for_a_check(self) -> bool:
        """Whether it is time for one after this round, whatever the learner says."""
        ...


class Simulation:
    is_a_rig = False

    def __init__(self, task: Task, learner: str, seed: int) -> None:
        self._task, self._learner, self._seed = task, learner, seed
        self._practice_plant = task.practice_plant(learner)
        self._simulator = task.simulator(seed, Purpose.TRAINING, self._practice_plant)
        self._practice = cache(self._new_practice)
        self._episodes = self._steps = 0
        self.is_quick = self._simulator.is_plain  # an FMU or an environment may be slow

    def goals_for(self, maker: str) -> Sequence[Goal]:
        """A warm start that is handed back is evaluated by its own learner's goals."""
        ours, theirs = (self._task.goals_for(name) for name in (self._learner, maker))
        return ours + [goal for goal in theirs if goal not in ours]

    def practise(self, wanted: Round, first: int) -> list[Outcomes]:
        simulator = self._practice(AS_BUILT if wanted.drives else None, wanted.duration_s)
        outcomes = [simulator.run_each(wanted.agents, wanted.episodes, first)]
        if not self._steps:
            self._episodes += len(outcomes[0])
            self._steps = int(outcomes[0].steps.sum())
            if not self._steps and self._episodes >= _HOPELESS_STARTS:
                raise self._hopeless_start(wanted.agents[0])
        for drive in wanted.drives if self._task.model.has_drive else ():
            episodes = -(-wanted.episodes // _EPISODES_FOR_EACH_OF_A_DRIVE)
            simulator = self._practice(drive, wanted.duration_s)
            outcomes.append(simulator.run_each(wanted.agents, episodes, first))
        return outcomes

    def demonstrate(self, teacher: Agent, first: int) -> list[Trace]:
        traces = [
            self._simulator.trace(teacher, first + number) for number in range(_DEMONSTRATIONS)
        ]
        if not any(len(trace.commands) for trace in traces):
            raise self._hopeless_start(teacher)
        return traces

    def compare(self, agent: Agent) -> Outcomes:
        simulator = self._task.simulator(self._seed, Purpose.RANKING, self._practice_plant)
        return simulator.run(agent, self._task.file.training.ranking_episodes)

    def attempt(self, goal: Goal, agent: Agent, first: int) -> Iterator[Outcomes]:
        """Batches grow from one episode, so that a poor policy costs few failures."""
        simulator, done = self._task.simulator_for(goal, self._seed, Purpose.CHECKING), 0
        while done < goal.episodes:
            batch = min(done // 2 + 1, 2 * simulator.batch, goal.episodes - done)
            yield simulator.run(agent, batch, first + done)
            done += batch

    def judge(self, goal: Goal, outcomes: Outcomes, first: int) -> GoalResult:
        simulator = self._task.simulator_for(goal, self._seed, Purpose.CHECKING)
        return self._task.judge(goal, simulator, outcomes, first)

    def confirm(
        self, met: GoalResult, agent: Agent, first: int, missed_steps: int
    ) -> Iterator[tuple[int, str]]:
        task, goal = self._task, met.goal
        simulator = task.simulator_for(goal, self._seed, Purpose.CHECKING)
        steps = max(float(met.outcomes.steps.mean()), 1.0)
        affordable = (_COMPILED_STEPS if self.is_quick else _INTERPRETED_STEPS) / steps
        can_fail = any(signal.limits for signal in task.interface.signals)
        test = Confirmation(goal, can_fail, int(affordable), round(missed_steps / steps))
        test.add(met)
        largest = 2 * simulator.batch if self.is_quick else math.ceil(_STEPS_AT_ONCE / steps)
        yield 0, test.doubt
        while batch := min(test.wanted, largest):
            number = first + test.episodes
            outcomes = simulator.run(agent, batch, number)
            test.add(task.judge(goal, simulator, outcomes, number))
            yield int(outcomes.steps.sum()), test.doubt

    def calls_for_a_check(self) -> bool:
        return False

    def _new_practice(self, drive: Drive | None, duration_s: float | None) -> Simulator:
        simulator = self._task.simulator(
            self._seed, Purpose.TRAINING, self._practice_plant, drive=drive
        )
        return simulator.copy(duration_s)

    def _hopeless_start(self, agent: Agent) -> InputError:
        breach = self._task.breach_in(self._simulator, agent)
        return InputError(f"{self._task.name}: every episode fails at its start: {breach}")
