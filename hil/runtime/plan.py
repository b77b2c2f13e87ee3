"""What one use of a rig is to be, with all that can be refused before its port is opened."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from ...controller import InputError, Interface
from ...controller.interface import Machine
from ...controller.support import StrPath
from ..logs import check_log
from ..protocol import Connection, Link
from ..safety import Waiver, parse_waivers, require_bounds, require_declared, timeout_or_default
from .references import ReferenceSource, check_references


@dataclass(frozen=True, kw_only=True)
class SessionPlan:
    """`checked` makes one."""

    connection: Connection
    name: str
    interface: Interface  # of the controller
    on_the_wire: Interface  # with the task's watched signals after those
    machine: Machine
    arm: bool
    lock_step: bool
    timeout_s: float
    waived: frozenset[Waiver]
    log: StrPath | None
    references: Mapping[str, ReferenceSource]

    @classmethod
    def checked(
        cls,
        connection: Connection,
        name: str,
        interface: Interface,
        on_the_wire: Interface,
        machine: Machine,
        *,
        arm: bool,
        lock_step: bool,
        timeout_s: float | None,
        waive: Iterable[str],
        log: StrPath | None,
        references: Mapping[str, ReferenceSource] | None = None,
    ) -> Self:
        """Raises InputError."""
        check_log(log)
        link = connection.link(on_the_wire)
        plan = cls(
            connection=connection,
            name=name,
            interface=interface,
            on_the_wire=on_the_wire,
            machine=machine,
            arm=arm,
            lock_step=lock_step,
            timeout_s=timeout_or_default(timeout_s, interface.period_s, lock_step),
            waived=parse_waivers(waive) | frozenset(link.wiring.waive),
            log=log,
            references=dict(references or {}),
        )
        check_references(interface, plan.references, link.channels)
        if not lock_step and (arm or link.wiring.send.is_polled_by_command):
            for command in interface.commands:
                command.require_a_known_safe_value()
        if arm:
            plan._require_fit_to_arm(link)
        return plan

    def _require_fit_to_arm(self, link: Link) -> None:
        link.require_a_whole_stop_message()
        if Waiver.COUNTERS not in self.waived:
            require_declared(link.unchecked)
        if not (self.lock_step or Waiver.LIMITS in self.waived):
            wired = [
                channel
                for channel in link.channels
                if not (channel.is_constant or channel.is_reference)
            ]
            own = [channel for channel in wired if channel.name in self.interface.names]
            require_bounds(self.machine, own, [channel for channel in wired if channel not in own])


def duration_or_forever(duration_s: float | None, period_s: float) -> float:
    if duration_s is not None and not duration_s >= period_s:
        raise InputError(
            f"the duration must be at least a period, {period_s:g} s, not {duration_s:g}"
        )
    return duration_s or math.inf
