"""Playing a task's plant on a link, for a host to control."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass

from ..controller.agent import NO_MEMORY, Agent, Status
from ..controller.files import StrPath
from ..sim import Task
from ..sim.interrupts import Interrupted, Interrupts
from ..sim.loop import compile_sides
from .faults import Fault, FaultyLink
from .guard import timeout_or_default
from .link import Connection
from .log import Log, check_log
from .real_time import real_time_priority, without_collection_pauses
from .remote_host import LockStepHost, RealTimeHost
from .session import duration_or_forever
from .stop import Reason, Stop

_LOCK_STEP_TIMEOUT_S = 5.0  # no plant time passes in lock-step, so waiting is harmless


@dataclass(frozen=True)
class PlayReport:
    steps: int
    bad_frames: int
    stop_reason: Reason
    detail: str
    watchdog_tripped: bool  # the host went quiet on a command other than the safe value
    log: str

    @property
    def ok(self) -> bool:
        """A host that goes quiet has simply finished."""
        return self.stop_reason in (Reason.DURATION, Reason.SILENCE)


def play(
    task: Task,
    connection: Connection,
    *,
    seed: int = 0,
    episode: int = 0,
    duration_s: float | None = None,
    lock_step: bool = False,
    timeout_s: float | None = None,
    faults: Sequence[str] = (),
    log: StrPath | None = None,
    on_ready: Callable[[], None] | None = None,
) -> PlayReport:
    """Be the rig for the episode that `simulate` gives with this seed and number.

    The plant is held at its start until a host takes over. It then runs until it passes a limit,
    the host is quiet for `timeout_s`, or `duration_s` is over. A plant that finishes its job, as a
    radar does at the hand-off, goes straight on with the next episode. `faults` are written as in
    "silence@2-2.5". Raises InputError and Interrupted, as `run` does.
    """
    interface, planned = task.interface, [Fault.parse(text) for text in faults]
    if lock_step and timeout_s is None:
        timeout_s = _LOCK_STEP_TIMEOUT_S
    timeout_s = timeout_or_default(timeout_s, interface.period_s)
    check_log(log)
    world = task.world(seed, duration_s=duration_or_forever(duration_s, interface.period_s))
    compile_sides(world.plant.reset, world.plant.step, interpreted=True)
    with (
        Interrupts() as interrupts,
        closing(connection.open(interface, timeout_s)) as link,
        closing(Log(log, f"{task.name}-plant", interface)) as rows,
        without_collection_pauses,
        real_time_priority(not lock_step),
    ):
        if on_ready:
            on_ready()
        wire, max_steps = FaultyLink(link, planned, seed), world.rules.max_steps
        host = (LockStepHost if lock_step else RealTimeHost)(
            interface, link, wire, rows, interrupts, timeout_s, max_steps
        )
        try:
            while host.status in (Status.FIRST, Status.FINISHED):
                world.rules.max_steps = host.max_steps - host.steps
                if world.run(Agent(host.observe, host.act, NO_MEMORY), 1, episode).failures:
                    host.status = Status.FAILED
                episode += 1
            reason, detail = host.farewell(host.status == Status.FAILED)
        except Stop as stop:
            reason, detail = stop.reason, stop.detail
        host.make_safe()
        ending = rows.close_on(reason, detail)
        report = PlayReport(
            host.steps, link.tally.bad_frames, *ending, host.watchdog_tripped, str(rows.path)
        )
        rows.summarise({"lock_step": lock_step} | asdict(report))
    if interrupts.received:
        raise Interrupted(report)
    return report
