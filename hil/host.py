"""Running a policy against a rig."""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from ..controller import InputError, Policy
from ..controller.agent import NO_MEMORY, frozen_agent
from ..sim.interrupts import Interrupted, Interrupts
from ..sim.loop import compile_sides
from ..sim.plant import Plant
from ..sim.rules import make_rules
from ..sim.world import World
from .guard import MISSED_HINT, PERIOD_TOLERANCE, Guard, timeout_or_default
from .link import Connection, Reason, Stop
from .rig import Exchange, Rig


@dataclass(frozen=True)
class RunReport:
    steps: int  # samples that the policy answered
    missed_deadlines: int  # samples passed over because a newer one had already come
    bad_frames: int
    stop_reason: Reason
    detail: str
    safe_value_sent: bool

    @property
    def ok(self) -> bool:
        return self.stop_reason == Reason.DURATION


def run(
    policy: Policy,
    connection: Connection,
    *,
    arm: bool = False,
    duration_s: float | None = None,
    lock_step: bool = False,
    timeout_s: float | None = None,
    on_exchange: Callable[[Exchange], None] | None = None,
) -> RunReport:
    """Control a rig for `duration_s`, or until a fault. Nothing is sent unless `arm` is true.

    Armed, every way out sends the safe value. `on_exchange` is called inside the loop, so it must
    not block. Raises InputError, and after Ctrl-C or the like Interrupted, which holds the report.
    """
    interface = policy.interface
    names = [signal.name for signal in interface.signals]
    timeout_s = timeout_or_default(timeout_s, interface.period_s)
    duration_s = duration_or_forever(duration_s, interface.period_s)
    agent, rules = frozen_agent(policy), make_rules(interface, names)
    compile_sides(agent.observe, agent.act, interpreted=True)
    with (
        _without_collection_pauses(),
        Interrupts(suspending=True) as interrupts,
        closing(connection.open(names, timeout_s)) as link,
    ):
        guard = Guard(interface, arm, lock_step, timeout_s, time.monotonic())
        rig = Rig(interface, link, guard, interrupts, duration_s, on_exchange or (lambda _: None))
        world = World(Plant(rig.reset, rig.step, NO_MEMORY), rules)
        try:
            while True:  # only an unarmed run gets past a limit
                world.run(agent, 1)
        except Stop as stop:
            reason, detail = stop.reason, stop.detail
        finally:
            safe_value_sent = rig.make_safe()
    if reason == Reason.SILENCE and link.hint():
        detail += f": {link.hint()}"
    elif reason == Reason.SILENCE and lock_step and not arm:
        detail += ": a rig in lock-step waits for answers, and none is sent unless armed"
    missed_share = rig.missed_deadlines / max(rig.steps + rig.missed_deadlines, 1)
    if reason == Reason.DURATION and not lock_step and missed_share > PERIOD_TOLERANCE:
        reason = Reason.SAMPLE_RATE
        detail += f", but {missed_share:.0%} of the samples went unanswered: {MISSED_HINT}"
    report = RunReport(
        rig.steps, rig.missed_deadlines, link.bad_frames, reason, detail, safe_value_sent
    )
    if interrupts.received:
        raise Interrupted(report)
    return report


def duration_or_forever(duration_s: float | None, period_s: float) -> float:
    if duration_s is not None and not duration_s >= period_s:
        raise InputError(
            f"the duration must be at least a period, {period_s:g} s, not {duration_s:g}"
        )
    return duration_s or math.inf


@contextmanager
def _without_collection_pauses() -> Iterator[None]:
    """A full collection with Numba loaded takes longer than five periods."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
