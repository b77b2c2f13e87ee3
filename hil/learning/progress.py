"""Where learning on a rig stands, as its user sees it."""

from dataclasses import dataclass
from typing import Self

from ...controller import Interface
from ..runtime import only_command
from .messages import Tick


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
