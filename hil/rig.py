"""A rig as the episode loop sees it: a plant whose step guards, sends and waits."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..controller import Interface
from ..controller.agent import Status
from ..controller.compiled import Bytes, Floats, Random
from ..sim.interrupts import Interrupts
from .guard import Guard
from .link import Frame, Link, Reason, Stop

# A rig may lose a line, and an adapter what it holds when the port closes.
_SAFE_REPEATS = 3
_SAFE_GAP_S = 0.01


@dataclass(frozen=True)
class Exchange:
    """One sample and its answer. Unarmed, the answer is the one that would have been sent."""

    signals: Frame
    command: float
    waiting_for: str  # empty once the policy is in control


class Rig:
    """Every command goes out through `_send`, and so through the guard."""

    def __init__(
        self,
        interface: Interface,
        link: Link,
        guard: Guard,
        interrupts: Interrupts,
        duration_s: float,
        on_exchange: Callable[[Exchange], None],
    ) -> None:
        self.steps = 0
        self.missed_deadlines = 0
        self._interface = interface
        self._link = link
        self._guard = guard
        self._interrupts = interrupts
        self._duration_s = duration_s
        self._on_exchange = on_exchange
        self._sample: Frame = ()

    def reset(self, memory: Bytes, random: Random, outputs: Floats) -> None:
        """Answer with the safe value until the guard goes live."""
        # The wait is bounded too, but leaves the guard the time to judge the sample rate.
        longest_wait_s = max(self._duration_s, self._guard.verdict_s + self._interface.period_s)
        while not self._guard.live:
            if self._sample:
                self._answer(self._interface.command.safe)
            if time.monotonic() - (self._guard.first_sample_s or math.inf) > longest_wait_s:
                reason = Reason.NOT_READY if self._guard.armed else Reason.DURATION
                raise Stop(reason, f"time ran out while waiting for {self._guard.waiting_for}")
            self._receive()
        outputs[:] = self._sample

    def step(self, memory: Bytes, random: Random, command: float, outputs: Floats) -> int:
        self._answer(command)
        self.steps += 1
        self.missed_deadlines += self._receive() - 1
        # Samples that were passed over count as time, so that a slow host does not overrun.
        if (self.steps + self.missed_deadlines + 0.5) * self._interface.period_s > self._duration_s:
            raise Stop(Reason.DURATION, f"{self._duration_s:g} s have passed")
        outputs[:] = self._sample
        return Status.RUNNING if self._guard.live else Status.FAILED

    def make_safe(self) -> bool:
        """Shut the guard and send the safe value. True if the link took it."""
        self._guard.shut()
        sent = False
        for _ in range(_SAFE_REPEATS if self._guard.armed else 0):
            try:
                self._send(self._interface.command.safe)
                sent = True
            except Stop:
                continue
            time.sleep(_SAFE_GAP_S)
        return sent

    def _send(self, command: float) -> None:
        released = self._guard.release(command, time.monotonic())
        if released is not None:
            self._link.send([released])

    def _answer(self, command: float) -> None:
        self._send(command)
        self._on_exchange(Exchange(self._sample, command, self._guard.waiting_for))

    def _receive(self) -> int:
        """Wait for samples and keep the newest: a backlog is never worked through."""
        while True:
            samples = self._link.receive()
            if self._interrupts.received:
                raise Stop(Reason.INTERRUPTED, f"interrupted by {self._interrupts.received}")
            self._guard.inspect(samples, time.monotonic())
            if samples:
                self._sample = samples[-1]
                return len(samples)
