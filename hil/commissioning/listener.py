"""A guard that keeps what it hears."""

import math
import time
from collections.abc import Sequence

from ...controller import Interface
from ..protocol import Link
from ..safety import Frame, Guard


class Listener(Guard):
    """Unarmed, it never goes live, and so puts up with any rate. Armed, it is the usual guard."""

    def __init__(
        self, interface: Interface, link: Link, armed: bool, lock_step: bool, timeout_s: float
    ) -> None:
        settings = armed, lock_step, timeout_s, time.monotonic(), link.channels, link.is_broadcast
        super().__init__(interface, *settings, survives_falls=armed)
        self.arrivals: list[tuple[float, int]] = []  # when, and how many whole samples
        self.heard: list[list[tuple[float, float]]] = [[] for _ in link.channels]  # when, and what
        self.printed_steps = [math.inf] * len(link.channels)
        self._link = link

    def inspect(self, frames: Sequence[Frame], now_s: float, emptied_s: float = math.inf) -> int:
        samples = super().inspect(frames, now_s, emptied_s)
        if frames and not self.is_starting:
            self.arrivals += [(now_s, samples)] * (samples > 0)
            for frame in frames:
                for heard, value in zip(self.heard, frame, strict=True):
                    heard += [] if value is None else [(now_s, value)]
            self.printed_steps = [*map(min, self.printed_steps, self._link.printed_steps())]
        return samples

    def _check_pace(self, watched_s: float) -> str:
        return super()._check_pace(watched_s) if self.armed else "the measurement to end"
