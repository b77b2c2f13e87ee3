"""Where learning on a rig stands, as its user sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ...controller import Interface
from ...sim import Task
from ...sim.task import Goal
from ..runtime import only_command
from .messages import Tick


class BalanceTimer:
    """Time without a fall is no balance for a pole that may hang: it must be within its goal."""

    def __init__(self, task: Task, goals: Sequence[Goal]) -> None:
        within = {goal.settles.of: goal.settles.within for goal in goals if goal.settles}
        self._angles = [
            (task.interface.index(signal.name), signal, target, within[signal.name])
            for signal, target in task.unstable_angles
            if signal.name in within
        ]
        self._since = self._longest = 0  # steps in control

    def corrected(self, tick: Tick) -> Tick:
        """Each must be given, in order."""
        if not self._angles:
            return tick
        if not tick.is_live or any(
            abs(signal.shortest(tick.signals[index] - target)) > within
            for index, signal, target, within in self._angles
        ):
            self._since = tick.steps + 1
        self._longest = max(self._longest, tick.steps - self._since)
        return tick._replace(longest_steps=self._longest)


@dataclass(frozen=True)
class RigStatus:
    """At one sample. The counts are of this run alone."""

    signals: tuple[float, ...]  # the task's, then its watched ones
    references: tuple[float, ...]
    commands: tuple[float, ...]
    doing: str
    waiting_for: str  # empty while a learner or a policy is in control
    falls: int
    last_fall: str
    time_s: float  # in control
    longest_balance_s: float
    missed_deadlines: int
    bad_frames: int

    @property
    def command(self) -> float:
        """The only one. Raises InputError if there are several."""
        return only_command(self.commands)

    @classmethod
    def at(cls, tick: Tick, doing: str, interface: Interface) -> Self:
        period_s = interface.period_s
        return cls(
            tuple(tick.signals),
            tuple(tick.references),
            tuple(tick.commands if tick.is_live else (item.safe for item in interface.commands)),
            f"bringing {tick.fallen_signal} back gently" if tick.is_recovering else doing,
            tick.waiting_for,
            tick.falls,
            tick.last_fall,
            tick.steps * period_s,
            tick.longest_steps * period_s,
            tick.missed_deadlines,
            tick.bad_frames,
        )
