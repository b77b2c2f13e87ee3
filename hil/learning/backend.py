"""A rig as the place where training runs its episodes.

The process at the wire runs a copy of each agent. Here the agent itself is then led through the
same samples, by the same loop, and so learns just what its copy did.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from ...controller.interface import Cost
from ...controller.jit import Bytes, Floats, Random
from ...controller.learners import Homing, Round
from ...controller.policy import NO_MEMORY, Agent, Outcomes, Status, Trace
from ...sim import Task
from ...sim.engine import Plant, Simulator, make_episode, steps_in
from ...sim.task import Goal, GoalResult
from ...sim.training import ClosedError
from ..safety import float32
from .cost_meter import CostMeter
from .homing import HomingControl
from .messages import Tick
from .remote_rig import RemoteRig
from .terms import Terms, saturated

_MOST_REPEATED_HOLDS = 2
_Cut = Callable[[Iterator[Tick]], Iterator[Tick]]


def _until_a_gap(ticks: Iterator[Tick]) -> Iterator[Tick]:
    """To a learner, a lost sample would pass for a jump."""
    return takewhile(lambda tick: not (tick.follows_a_gap and tick.is_live), ticks)


class RigBackend:
    is_a_rig = True

    def __init__(
        self, task: Task, terms: Terms, rig: RemoteRig, homing: Callable[[], Homing | None]
    ) -> None:
        self.is_still = False  # some signal did not move in the latest episode
        self.checked_steps = 0  # of the latest check
        self._task, self._terms, self._rig = task, terms, rig
        self._period_s = task.interface.period_s
        self._names = [signal.name for signal in task.interface.observed]
        self._steady_steps = 0  # of practice, since the last fall or check
        self._falls = 0
        self._homing = HomingControl(task.interface, rig, homing)
        self._purpose, self._is_homing = "practising", False
        angles = " and ".join(it.signal.name for it in task.unstable_angles)
        self._rest = f"{angles} to hang still" if angles else "the machine to come to rest"

    @property
    def doing(self) -> str:
        return f"waiting for {self._rest}" if self._is_homing else self._purpose

    def goals_for(self, maker: str) -> Sequence[Goal]:
        return self._terms.goals

    def practise(self, wanted: Round, first: int) -> list[Outcomes]:
        self._purpose = "practising"
        (agent,), parts = wanted.agents, []
        steps = steps_in(wanted.duration_s or self._terms.episode_s, self._period_s)
        for _ in range(wanted.episodes):
            ticks = self._episode(agent, steps, iter if wanted.tolerates_gaps else _until_a_gap)
            parts.append(self._simulator(ticks, steps).run(agent, 1))
            self._steady_steps += len(ticks) - 1
            if ticks[-1].falls > self._falls and ticks[-1].fallen_signal in self._names:
                self._steady_steps = 0
            self._falls = ticks[-1].falls
        return [Outcomes.joined(parts)]

    def demonstrate(self, teacher: Agent, first: int) -> list[Trace]:
        self._purpose = "running the warm start"
        steps = steps_in(self._terms.episode_s, self._period_s)
        ticks = self._episode(teacher, steps, _until_a_gap)
        trace = self._simulator(ticks, steps).trace(teacher)
        trace.command_rows[:] = [tick.commands for tick in ticks[1:]]  # as they were saturated
        return [trace]

    def compare(self, agent: Agent) -> Outcomes:
        self._purpose = "comparing policies"
        return Outcomes.joined([*self._hold(self._terms.goals[0], agent)])

    def attempt(self, goal: Goal, agent: Agent, first: int) -> Iterator[Outcomes]:
        self._purpose = "checking the frozen policy"
        if goal is self._terms.goals[0]:
            self.checked_steps = 0
        for outcomes in self._hold(goal, agent):
            self.checked_steps += int(outcomes.steps.sum())
            yield outcomes

    def judge(self, goal: Goal, outcomes: Outcomes, first: int) -> GoalResult:
        return GoalResult(goal, outcomes)

    def confirm(
        self, met: GoalResult, agent: Agent, first: int, missed_steps: int
    ) -> Iterator[tuple[int, str]]:
        """Among many policies one holds by luck, so it holds again for as long as they did."""
        repeats = round(missed_steps * self._period_s / self._terms.hold_s)
        for _ in range(min(repeats, _MOST_REPEATED_HOLDS)):
            for outcomes in self._hold(met.goal, agent):
                self.checked_steps += (steps := int(outcomes.steps.sum()))
                yield steps, "it did not hold again" * bool(met.goal.misses(outcomes))

    def calls_for_a_check(self) -> bool:
        """Learners count on episodes by the hundred before they offer a policy.

        One that homes the rig plans each trial, and knows better than time without a fall can tell.
        """
        if self._homing.is_available:
            return False
        if self._steady_steps < steps_in(self._terms.practice_s, self._period_s):
            return False
        self._steady_steps = 0
        return True

    def finish(self) -> None:
        """A pole that was simply dropped could throw its cart against an end stop."""
        self._homing.renew()
        self._homing.await_rest(may_rearm=False)

    def _hold(self, goal: Goal, agent: Agent) -> Iterator[Outcomes]:
        """For the goal's time, or until it is missed. A watched signal only interrupts it."""
        goal_steps = steps_in(self._terms.hold_s, self._period_s)
        steps, done = math.ceil(goal_steps / goal.episodes), 0
        meter = CostMeter(self._task, goal, steps)
        if meter.has_a_bound and not self._homing.is_available:
            ticks = self._episode(agent, steps, meter.until_settled)
            if (outcomes := self._simulator(ticks, steps).run(agent, 1)).failures:
                yield outcomes
                return
        while done < goal_steps:
            ticks = self._episode(agent, steps, meter.until_too_dear)
            if ticks[-1].is_live and len(ticks) <= steps and self._rig.is_over:
                raise self._closed()
            outcomes = self._simulator(ticks, steps, self._task.cost_for(goal)).run(agent, 1)
            if goal.settles and len(ticks) <= steps and not goal.misses(outcomes):
                continue  # only its end could show that it settles
            yield outcomes
            done += goal_steps if goal.misses(outcomes) else len(ticks) - 1

    def _episode(self, agent: Agent, steps: int, cut: _Cut) -> list[Tick]:
        """Of one step at least."""
        while not self._rig.is_over:
            self._come_to_rest(steps)
            ticks = [*cut(self._rig.episode(agent, steps))]
            self._is_homing = self._homing.is_available
            self._homing.take_over()
            if len(ticks) > 1:
                self.is_still = ticks[-1].still_steps >= len(ticks)
                return ticks
        raise self._closed()

    def _come_to_rest(self, steps: int) -> None:
        """For an episode of so many steps. A run had better end at rest than in its midst."""
        self._is_homing = self._homing.renew()
        self._homing.await_rest()
        spent = self._rig.newest.steps if self._is_homing and self._rig.newest else 0
        if spent and spent + steps >= steps_in(self._terms.max_time_s, self._period_s):
            raise ClosedError(f"its budget of {self._terms.max_time_s:g} s is spent")
        self._is_homing = False

    def _closed(self) -> ClosedError:
        return ClosedError("the run on the rig ended")

    def _simulator(self, ticks: Sequence[Tick], steps: int, cost: Cost | None = None) -> Simulator:
        """The episode again. Beyond a watched signal's limit it ends, but the learner, which cannot
        see that signal, is not told that it failed."""
        interface, last = self._task.interface, ticks[-1]
        has_failed = not last.is_live and last.fallen_signal in self._names
        ending = Status.FAILED if has_failed else Status.OUT_OF_TIME
        samples = iter(ticks[1:])

        def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
            outputs[:] = ticks[0].sample(interface)

        def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
            tick, repeated = next(samples), saturated(commands.tolist(), interface)
            if [*map(float32, repeated)] != [*map(float32, tick.commands)]:
                raise RuntimeError("the learner did not repeat the command that it gave the rig")
            outputs[:] = tick.sample(interface)
            return (ending if tick is last else Status.RUNNING).value

        cost = cost or self._task.file.cost
        episode = make_episode(interface, self._names, steps * self._period_s, cost)
        return Simulator(Plant(reset, step, NO_MEMORY), episode, cost.episode)
