"""Running a policy against a rig."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass

from ..controller import InputError, Policy
from ..controller.agent import NO_MEMORY, Status, frozen_agent
from ..controller.files import StrPath
from ..sim.interrupts import Interrupted, Interrupts
from ..sim.plant import Plant
from ..sim.rules import make_rules
from ..sim.world import World
from .guard import Guard, timeout_or_default
from .guarded_link import GuardedLink
from .link import Connection
from .log import Log, check_log
from .pacing import pacing_for
from .real_time import real_time_priority, without_collection_pauses
from .rig import Exchange, Rig
from .stop import Reason, Stop
from .timing import Percentiles

_NO_PLANT = Plant(lambda *_: None, lambda *_: Status.FAILED.value, NO_MEMORY)


@dataclass(frozen=True)
class RunReport:
    steps: int  # samples that the policy answered
    missed_deadlines: int  # periods that got no command, or got it more than a period late
    bad_frames: int
    stop_reason: Reason
    detail: str
    safe_value_sent: bool
    rate_hz: float | None  # of commands
    latency_ms: Percentiles | None
    jitter_ms: Percentiles | None
    real_time_priority: bool
    log: str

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
    log: StrPath | None = None,
    on_exchange: Callable[[Exchange], None] | None = None,
) -> RunReport:
    """Control a rig for `duration_s`, or until a fault. No command is sent unless `arm` is true.

    Armed, every way out sends the safe value. `on_exchange` is called inside the loop, so it must
    not block. Raises InputError, and after Ctrl-C or the like Interrupted, which holds the report.
    Any other error is raised once the rig is safe, with the report as its `result` too.
    """
    interface = policy.interface
    timeout_s = timeout_or_default(timeout_s, interface.period_s)
    duration_s = duration_or_forever(duration_s, interface.period_s)
    check_log(log)
    agent, names = frozen_agent(policy), [signal.name for signal in interface.signals]
    # This compiles, and makes each first call, which is slow, before anything depends on it.
    World(_NO_PLANT, make_rules(interface, names)).run(agent, 1)
    name, error = policy.origin.task_name or "run", None
    with (
        Interrupts(suspending=True) as interrupts,
        closing(connection.open(interface, timeout_s)) as link,
        closing(Log(log, name, interface, list(link.wiring.watch))) as rows,
        without_collection_pauses,
        real_time_priority(not lock_step) as has_priority,
    ):
        rules = make_rules(interface, [channel.name for channel in link.channels])
        now_s = time.monotonic()
        guard = Guard(interface, arm, lock_step, timeout_s, now_s, link.channels, link.is_broadcast)
        wire = GuardedLink(link, guard, rows, interrupts, interface.command.safe)
        pacing = pacing_for(wire, interface.period_s, timeout_s, lock_step)
        rig = Rig(interface, wire, pacing, rows, lock_step, duration_s, on_exchange)
        world = World(Plant(rig.reset, rig.step, NO_MEMORY), rules)
        try:
            while True:  # only an unarmed run gets past a limit
                world.run(agent, 1)
        except Stop as raised:
            stop = raised
        except Exception as raised:
            stop, error = Stop(Reason.ERROR, f"{type(raised).__name__}: {raised}"), raised
        finally:
            safe_value_sent = rig.make_safe()
        timing = rig.timing
        report = RunReport(
            rig.steps,
            timing.missed_deadlines,
            link.tally.bad_frames,
            *rows.close_on(*rig.verdict(stop)),
            safe_value_sent,
            timing.rate_hz,
            timing.latency.percentiles_ms(),
            timing.jitter.percentiles_ms(),
            has_priority,
            str(rows.path),
        )
        rows.summarise({"policy": policy.fingerprint, "lock_step": lock_step} | asdict(report))
    if error:
        vars(error)["result"] = report
        raise error
    if interrupts.received:
        raise Interrupted(report)
    return report


def duration_or_forever(duration_s: float | None, period_s: float) -> float:
    if duration_s is not None and not duration_s >= period_s:
        raise InputError(
            f"the duration must be at least a period, {period_s:g} s, not {duration_s:g}"
        )
    return duration_s or math.inf
