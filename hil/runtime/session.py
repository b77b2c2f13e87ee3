"""One use of a rig, from opening its link to leaving it safe, whatever is done in between."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any, NoReturn

from ...controller import InputError, Interface
from ...controller.agent import NO_MEMORY, Agent, Status
from ...controller.cost import Cost
from ...controller.files import StrPath
from ...sim.interrupts import Interrupted, Interrupts
from ...sim.plant import Plant
from ...sim.rules import Rules, make_rules
from ...sim.world import World
from ..logs import Log, check_log
from ..protocol import Connection, Link
from ..safety import Guard, Reason, Stop, timeout_or_default
from .guarded_link import GuardedLink
from .pacing import pacing_for
from .real_time import real_time_priority, without_collection_pauses
from .rig import Exchange, Rig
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


class Session:
    """`interface` has every signal that the rig sends for the task, the watched ones too."""

    link: Link
    _log: Log
    _rig: Rig

    def __init__(
        self,
        interface: Interface,
        name: str,
        lock_step: bool,
        timeout_s: float | None,
        log: StrPath | None,
    ) -> None:
        self.timeout_s = timeout_or_default(timeout_s, interface.period_s)
        self.job: Callable[[], None] = lambda: None  # done at each look at the wire
        check_log(log)
        self._interface, self._name = interface, name
        self._lock_step, self._log_path = lock_step, log
        self._interrupts = Interrupts(suspending=True)

    def run(
        self, connection: Connection, work: Callable[[], NoReturn], facts: Mapping[str, Any]
    ) -> RunReport:
        """`work` begins with `attach`, and ends with Stop. `facts` go into the log's summary.

        Raises InputError, and after Ctrl-C or the like Interrupted, which holds the report. Any
        other error is raised once the rig is safe, with the report as its `result` too.
        """
        interface, error = self._interface, None
        with (
            self._interrupts,
            closing(connection.open(interface, self.timeout_s)) as self.link,
            closing(Log(self._log_path, self._name, interface, [*self.link.wiring.watch])) as log,
            without_collection_pauses,
            real_time_priority(not self._lock_step) as has_priority,
        ):
            self._log = log
            self.attach(self.guard(armed=False))
            try:
                work()
            except Stop as raised:
                stop = raised
            except Exception as raised:
                if isinstance(raised, InputError) and not self._rig.guard.armed:
                    raise
                stop, error = Stop(Reason.ERROR, f"{type(raised).__name__}: {raised}"), raised
            finally:
                safe_value_sent = self._rig.make_safe()
            timing = self._rig.timing
            report = RunReport(
                self._rig.steps,
                timing.missed_deadlines,
                self.link.tally.bad_frames,
                *log.close_on(*self._rig.verdict(stop)),
                safe_value_sent,
                timing.rate_hz,
                timing.latency.percentiles_ms(),
                timing.jitter.percentiles_ms(),
                has_priority,
                str(log.path),
            )
            log.summarise({**facts, "lock_step": self._lock_step} | asdict(report))
        if error:
            vars(error)["result"] = report
            raise error
        if self._interrupts.received:
            raise Interrupted(report)
        return report

    def guard(self, armed: bool, survives_falls: bool = False) -> Guard:
        link, now_s = self.link, time.monotonic()
        settings = armed, self._lock_step, self.timeout_s, now_s, link.channels, link.is_broadcast
        return Guard(self._interface, *settings, survives_falls)

    def attach(
        self,
        guard: Guard,
        duration_s: float = math.inf,
        on_exchange: Callable[[Exchange], None] | None = None,
        shown: Interface | None = None,
    ) -> Rig:
        """The rig behind this guard. It replaces any earlier one, which must not have been armed.

        Exchanges hold the signals of `shown`, or else all. Raises InputError.
        """
        if guard.armed:
            self.link.check_fit_to_arm()
        interface, lock_step = shown or self._interface, self._lock_step
        wire = GuardedLink(self.link, guard, interface.command.safe, self._tend)
        pacing = pacing_for(wire, interface.period_s, self.timeout_s, lock_step)
        self._rig = Rig(interface, wire, pacing, self._log, lock_step, duration_s, on_exchange)
        return self._rig

    def rules(self, interface: Interface, cost: Cost | None = None) -> Rules:
        return make_rules(interface, [channel.name for channel in self.link.channels], cost=cost)

    def _tend(self) -> None:
        if self._interrupts.received:
            raise Stop(Reason.INTERRUPTED, f"interrupted by {self._interrupts.received}")
        self._log.tend(time.monotonic())
        self.job()


def dry_run(interface: Interface, agents: Iterable[Agent]) -> None:
    """Compile, and make each first call, which is slow, before anything depends on it."""
    world = World(_NO_PLANT, make_rules(interface, [signal.name for signal in interface.signals]))
    for agent in agents:
        world.run(agent.copy(), 1)


def duration_or_forever(duration_s: float | None, period_s: float) -> float:
    if duration_s is not None and not duration_s >= period_s:
        raise InputError(
            f"the duration must be at least a period, {period_s:g} s, not {duration_s:g}"
        )
    return duration_s or math.inf
