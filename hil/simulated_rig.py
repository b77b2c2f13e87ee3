"""Playing a task's plant on a link, for a host to control."""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass

import numpy as np

from ..controller import Interface
from ..controller.agent import NO_MEMORY, Agent, Status
from ..controller.compiled import Bytes, Floats
from ..sim import Task
from ..sim.interrupts import Interrupted, Interrupts
from ..sim.loop import compile_sides
from .guard import timeout_or_default
from .host import duration_or_forever
from .link import Connection, Link, Reason, Stop
from .sample_clock import SampleClock

_LOCK_STEP_TIMEOUT_S = 5.0  # no plant time passes in lock-step, so waiting is harmless
_LOCK_STEP_REPEAT_S = 0.5  # of the first sample, which a host loses if it opens its port later
_LINGER_S = 0.3  # closing a pty discards what the host has not read yet


@dataclass(frozen=True)
class PlayReport:
    steps: int
    bad_frames: int
    stop_reason: Reason
    detail: str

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
    on_ready: Callable[[], None] | None = None,
) -> PlayReport:
    """Be the rig for the episode that `simulate` gives with this seed and number.

    The plant is held at its start until a host takes over. It then runs until it passes a limit,
    the host is quiet for `timeout_s`, or `duration_s` is over. A plant that finishes its job, as a
    radar does at the hand-off, goes straight on with the next episode. Raises as `run` does.
    """
    interface = task.interface
    if lock_step and timeout_s is None:
        timeout_s = _LOCK_STEP_TIMEOUT_S
    timeout_s = timeout_or_default(timeout_s, interface.period_s)
    world = task.world(seed, duration_s=duration_or_forever(duration_s, interface.period_s))
    compile_sides(world.plant.reset, world.plant.step, interpreted=True)
    with (
        Interrupts() as interrupts,
        closing(connection.open([interface.command.name], timeout_s)) as link,
    ):
        if on_ready:
            on_ready()
        host = (_LockStepHost if lock_step else _RealTimeHost)(
            interface, link, interrupts, timeout_s, world.rules.max_steps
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
    report = PlayReport(host.steps, link.bad_frames, reason, detail)
    if interrupts.received:
        raise Interrupted(report)
    return report


class _Host:
    """The far end of the link, as the episode loop's agent."""

    def __init__(
        self,
        interface: Interface,
        link: Link,
        interrupts: Interrupts,
        timeout_s: float,
        max_steps: int,
    ) -> None:
        self.steps, self.max_steps = 0, max_steps
        self.status: int = Status.FIRST
        self._interface = interface
        self._link = link
        self._interrupts = interrupts
        self._timeout_s = timeout_s
        self._sample: list[float] = []
        self._is_held = True
        self._command = self._safe = float(np.float32(interface.command.safe))
        self._span = np.array(interface.command.span, np.float32).tolist()
        self._heard_s = -math.inf

    def observe(self, memory: Bytes, signals: Floats, cost: float, status: int) -> None:
        self.steps += status != Status.FIRST
        self._is_held = self.steps == 0
        is_over = status == Status.FINISHED and self.steps == self.max_steps
        self.status = Status.OUT_OF_TIME if is_over else status
        self._sample = signals.tolist()
        if self.status != Status.FINISHED:  # the next episode's first sample takes its place
            self._link.send(self._sample)

    def listen(self, until_s: float, once: bool = False) -> bool:
        """Take commands until that time, or with `once` until the first. True if any came."""
        heard = False
        while not (heard and once) and time.monotonic() < until_s:
            if self._interrupts.received:
                raise Stop(Reason.INTERRUPTED, f"interrupted by {self._interrupts.received}")
            for (command,) in self._link.receive():
                # A drive saturates, and must never act on NaN.
                saturated = min(max(command, self._span[0]), self._span[1])
                self._command = saturated if math.isfinite(command) else self._safe
                self._heard_s, heard = time.monotonic(), True
        return heard

    def farewell(self, failed: bool) -> tuple[Reason, str]:
        """Give the host time to read the last sample, and say how the episode ended."""
        had_let_go, is_there = self._command == self._safe, False
        with suppress(Stop):
            is_there = self.listen(time.monotonic() + _LINGER_S)
        if not failed:
            return Reason.DURATION, "its time is over"
        breach = self._interface.breach(self._sample)
        if had_let_go and not is_there:
            return Reason.SILENCE, f"the host let go, and then {breach}"
        return Reason.LIMIT, breach

    def _gone_quiet(self) -> Stop:
        return Stop(Reason.SILENCE, f"the host sent nothing for {self._timeout_s:g} s")


class _LockStepHost(_Host):
    def act(self, memory: Bytes) -> float:
        if self._is_held:
            while not self.listen(time.monotonic() + _LOCK_STEP_REPEAT_S, once=True):
                self._link.send(self._sample)
        elif not self.listen(time.monotonic() + self._timeout_s, once=True):
            raise self._gone_quiet()
        return self._command


class _RealTimeHost(_Host):
    _deadline_s: float | None = None

    def act(self, memory: Bytes) -> float:
        """The newest command by the end of this period acts over all of it."""
        if self._is_held:
            self._hold()
        else:
            self._listen_for_a_period()
            if time.monotonic() - self._heard_s > self._timeout_s:
                raise self._gone_quiet()
        return self._command

    def _hold(self) -> None:
        """Like a hand on the pole: let go at the first live command, or once the host's guard must
        have gone live, since the safe value may be just what its policy wants."""
        patience_s = 2 * SampleClock(self._interface.period_s).shortest_window_s
        answered = 0
        while True:
            answered += self._listen_for_a_period()
            if time.monotonic() - self._heard_s > self._timeout_s:
                answered = 0
            if self._command != self._safe or answered * self._interface.period_s > patience_s:
                return
            self._link.send(self._sample)

    def _listen_for_a_period(self) -> bool:
        period_s, now_s = self._interface.period_s, time.monotonic()
        if self._deadline_s is None or now_s - self._deadline_s > self._timeout_s:
            self._deadline_s = now_s
        self._deadline_s += period_s
        # When it is late itself, it catches up over several periods, and not at the host's cost.
        return self.listen(max(self._deadline_s, now_s + period_s / 2))
