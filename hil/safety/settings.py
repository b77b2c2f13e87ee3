"""All that a guard is told before it starts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...controller import Interface
from ...controller.interface import VISIBLE_FRACTION, Dynamics, Machine
from .arming import Waiver
from .channel import Channel


class Measured(NamedTuple):
    """A signal that the commands move."""

    position: int  # in a sample
    channel: Channel
    dynamics: Dynamics
    visible: float  # a change of this size is no rounding


@dataclass(frozen=True, kw_only=True)
class GuardSettings:
    """Unarmed, a guard goes through the same states so that they can be shown, but passes nothing.

    A limit then only sends it back to waiting, since someone is likely to be moving the rig.
    """

    interface: Interface  # with the signals that the task only watches, after the policy's
    policy_signals: int  # how many of those are the policy's
    machine: Machine
    channels: Sequence[Channel]  # the interface's signals, then the rig file's watched values
    timeout_s: float
    armed: bool
    lock_step: bool = False
    is_broadcast: bool = False  # signals come at their own rates, which may be above the task's
    waived: frozenset[Waiver] = frozenset()
    judges_rate: bool = True
    is_to_be_armed: bool = False  # later in this run, so its interlocks count already
    takes_over: bool = False  # the rig keeps its present commands, so none is sent until live
    permit: str = "a permit"  # what it then waits for after each fall, in words
    needs_a_first_permit: bool = False
    is_practising: bool = False  # so a pole may stay down
    survives_falls: bool = False  # a signal just past its limits is then a fall, and no fault
    # Of each command from its safe value, to bring a fallen machine back. Empty for no recovery.
    recovery_reach: Sequence[float] = ()
    longest_wait_s: float = math.inf  # to go live

    @property
    def host_keeps_time(self) -> bool:
        return self.is_broadcast and not self.lock_step

    @property
    def judged_channels(self) -> Sequence[Channel]:
        """A drive that is not armed does not report the state that a watch waits for."""
        return self.channels if self.armed else self.channels[: len(self.interface.signals)]

    @property
    def measured(self) -> list[Measured]:
        measured = []
        for position, channel in enumerate(self.channels):
            if (dynamics := self.machine.dynamics.get(channel.name)) and not channel.is_constant:
                low, high = self.interface.span(channel.name)
                visible = VISIBLE_FRACTION * (high - low)
                measured.append(Measured(position, channel, dynamics, visible))
        return measured
