"""Playing a task's plant on a link, for a host to control."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import count
from threading import Event

import numpy as np

from ...controller import Interface
from ...controller.policy import NO_MEMORY, Agent, Status
from ...controller.support import StrPath
from ...sim import Task
from ...sim.engine import Interrupted, Interrupts, Simulator, compile_sides
from ..logs import Log, check_log
from ..protocol import Connection, Link
from ..runtime import duration_or_forever, real_time_priority, without_collection_pauses
from ..safety import Reason, Stop, timeout_or_default
from .faults import Fault, FaultyLink
from .server import LockStepServer, PlantServer, RealTimeServer


@dataclass(frozen=True)
class PlayReport:
    steps: int
    bad_frames: int
    resets: int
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
    self_reset: bool = False,
    log: StrPath | None = None,
    on_ready: Callable[[], None] | None = None,
    until: Event | None = None,
) -> PlayReport:
    """Be the rig for the episode that `simulate` gives with this seed and number.

    The plant is held at its start until a host takes over. It then runs until it passes a limit,
    the host is quiet for `timeout_s`, or `duration_s` is over. A plant that finishes its job, as a
    radar does at the hand-off, goes straight on with the next episode. `faults` are written as in
    "silence@2-2.5". Raises InputError and Interrupted, as `run` does.

    With `self_reset`, neither a limit nor a quiet host ends it: the same machine is held at a new
    start. Another thread can end it by setting `until`.
    """
    task = with_watched_signals(task)
    interface, planned = task.interface, [Fault.parse(text) for text in faults]
    timeout_s = timeout_or_default(timeout_s, interface.period_s, lock_step)
    check_log(log)
    simulator = task.simulator(seed, duration_s=duration_or_forever(duration_s, interface.period_s))
    compile_sides(simulator.plant.reset, simulator.plant.step, interpreted=True)
    with (
        Interrupts() as interrupts,
        closing(connection.open(interface, timeout_s)) as link,
        closing(Log(log, f"{task.name}-plant", _as_sent(interface, link))) as rows,
        without_collection_pauses,
        real_time_priority(not lock_step),
    ):
        if on_ready:
            on_ready()
        wire, max_steps = FaultyLink(link, planned, seed), simulator.episode.max_steps
        server = (LockStepServer if lock_step else RealTimeServer)(
            interface, link, wire, rows, interrupts, timeout_s, max_steps, self_reset, until
        )
        try:
            for number in count(episode):
                ending = _play_episode(simulator, server, number, self_reset)
                if ending == Status.FINISHED:
                    continue
                if ending == Status.OUT_OF_TIME or not self_reset or server.steps == max_steps:
                    break
                keep_the_machine(task, simulator)
                server.reset()
            reason, detail = server.farewell(server.status == Status.FAILED and not self_reset)
        except Stop as stop:
            reason, detail = stop.reason, stop.detail
        server.make_safe()
        counts = server.steps, link.tally.bad_frames, server.resets
        closing_words = rows.close_on(reason, detail)
        report = PlayReport(*counts, *closing_words, server.watchdog_tripped, str(rows.path))
        rows.summarise({"lock_step": lock_step} | asdict(report))
    if interrupts.received:
        raise Interrupted(report)
    return report


def _as_sent(interface: Interface, link: Link) -> Interface:
    """A reference that the rig does not send is the host's, and so no part of the rig's log."""
    sent = [item for item in interface.references if item.name in link.wiring.references]
    return interface.replaced(references=sent, inputs=())


def with_watched_signals(task: Task) -> Task:
    plan = task.file.rig
    if not plan.watch:
        return task
    task.check_outputs("rig.watch", plan.watch)  # only a simulated rig needs a plant with these
    return task.changed(signals=task.rig_interface.signals, rig={})


def _play_episode(
    simulator: Simulator, server: PlantServer, number: int, outlives_the_host: bool
) -> int:
    """Returns the Status that it ended with."""
    simulator.episode.max_steps = server.max_steps - server.steps
    try:
        if simulator.run(Agent(server.observe, server.act, NO_MEMORY), 1, number).failures:
            server.status = Status.FAILED
    except Stop as stop:
        if not (outlives_the_host and stop.reason == Reason.SILENCE):
            raise
    return server.status


def keep_the_machine(task: Task, simulator: Simulator) -> None:
    """From now on only the scenario is drawn. A real rig keeps its masses, friction and offsets."""
    parameters, imperfections = task.parameters(), simulator.episode.imperfections
    varied = [name for name in parameters.nominal if name in parameters.spreads]
    for name, draw in zip(varied, simulator.episode.draws, strict=True):
        if name not in task.model.scenario:
            draw.values[:] = simulator.plant.memory.view(np.float64)[draw.slot]
    for draw in imperfections.draws:
        draw.values[:] = imperfections.settings[draw.slot]
