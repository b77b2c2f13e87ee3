"""The guard decides what may go to a rig. It does no I/O, and its caller tells it the time."""

import math
from collections.abc import Sequence

import numpy as np

from ..controller import InputError, Interface
from .link import Frame, Reason, Stop
from .sample_clock import SampleClock

TIMEOUT_PERIODS = 5
START_UP_S = 10.0  # boards reboot when their port is opened
PERIOD_TOLERANCE = 0.1
MAX_MISSED_SHARE = 0.25  # within the clock's window
MISSED_HINT = "the host is too busy, or the adapter holds bytes back: set its latency timer to 1 ms"
_STREAMING_AFTER = 3  # arrivals in a row; fewer may be a board's last words before it reboots


def timeout_or_default(timeout_s: float | None, period_s: float) -> float:
    if timeout_s is not None and not 0 < timeout_s <= 86400:
        raise InputError(f"the timeout must be above 0 and at most a day, not {timeout_s:g} s")
    return timeout_s or TIMEOUT_PERIODS * period_s


class Guard:
    """Output starts forbidden. Any fault raises Stop, and only the safe value passes afterwards.

    Unarmed, it goes through the same states so that they can be shown, but passes nothing; and a
    limit only sends it back to waiting, since someone is likely to be moving the rig by hand.
    """

    def __init__(
        self, interface: Interface, armed: bool, lock_step: bool, timeout_s: float, now_s: float
    ) -> None:
        self.armed = armed
        self.live = False
        self.waiting_for = "the first sample"
        self.first_sample_s: float | None = None
        self._interface = interface
        self._lock_step = lock_step
        self._timeout_s = timeout_s
        self._clock = SampleClock(interface.period_s)
        # By then, any unevenness while the rig booted has left the measurement.
        self.verdict_s = 0.0 if lock_step else 4 * self._clock.shortest_window_s
        self._command_span = np.array(interface.command.span, np.float32).tolist()
        self._start_up_s = max(START_UP_S, timeout_s)
        self._started_by_s = now_s + self._start_up_s
        self._is_starting = True
        self._arrivals_in_a_row = 0
        self._last_sample_s = -math.inf
        self._last_look_s = now_s
        self._latched = False

    def inspect(self, samples: Sequence[Frame], now_s: float) -> None:
        """Judge all that has arrived since the last call, which may be nothing."""
        # First, because after a stall of the host, what waited in the buffer is not fresh.
        self._check_fresh(now_s)
        self._last_look_s = now_s
        if not samples:
            return
        watched_s = self._note_arrival(len(samples), now_s)
        if self.live:
            for sample in samples:
                self._check_limits(sample)
        pace_doubt = self._check_pace(watched_s)
        if not self.live and not self._latched:
            self.waiting_for = pace_doubt or self._readiness_doubt(samples[-1])
            self.live = not self.waiting_for
        if self.live or self._arrivals_in_a_row >= _STREAMING_AFTER:
            self._is_starting = False

    def release(self, command: float, now_s: float) -> float | None:
        """What to send in place of `command`; None for nothing."""
        if self.live:
            self._check_fresh(now_s)
            if not self._command_span[0] <= command <= self._command_span[1]:
                raise self._latch(Reason.BAD_COMMAND, f"the command {command:g} is out of range")
        if not self.armed:
            return None
        return command if self.live else self._interface.command.safe

    def shut(self) -> None:
        """Never go live again."""
        self.live, self._latched = False, True

    def _latch(self, reason: Reason, detail: str) -> Stop:
        self.shut()
        return Stop(reason, detail)

    def _note_arrival(self, samples: int, now_s: float) -> float:
        """Returns for how long the rig has been sending."""
        gap_s, self._last_sample_s = now_s - self._last_sample_s, now_s
        self._arrivals_in_a_row = self._arrivals_in_a_row + 1 if gap_s <= self._timeout_s else 1
        has_rebooted = self._is_starting and gap_s > self._clock.shortest_window_s
        if self.first_sample_s is None or has_rebooted:
            self.first_sample_s = now_s
            self._clock.restart()
        self._clock.note(samples, now_s)
        return now_s - self.first_sample_s

    def _check_fresh(self, now_s: float) -> None:
        if self._is_starting and now_s <= self._started_by_s:
            return
        if now_s - self._last_sample_s <= self._timeout_s:
            return
        if self._is_starting:
            what = (
                "no valid sample" if self.first_sample_s is None else "no steady stream of samples"
            )
            raise self._latch(Reason.SILENCE, f"{what} came in the first {self._start_up_s:g} s")
        if (stalled_s := now_s - self._last_look_s) > self._timeout_s / 2:
            raise self._latch(Reason.SILENCE, f"this host stalled for {stalled_s:.2g} s")
        raise self._latch(Reason.SILENCE, f"no valid sample came for {self._timeout_s:g} s")

    def _check_limits(self, sample: Frame) -> None:
        if breach := self._interface.breach(sample):
            self.live = False
            if self.armed:
                raise self._latch(Reason.LIMIT, breach)

    def _check_pace(self, watched_s: float) -> str:
        """What there is still to wait for, if anything."""
        if self._lock_step:
            return ""
        wanted_s, pace = self._interface.period_s, self._clock.pace
        if pace is None:
            return "the sample rate to be measured"
        if abs(pace.period_s - wanted_s) > PERIOD_TOLERANCE * wanted_s:
            fault = (
                f"the rig's sample rate is {1 / pace.period_s:.3g} Hz, and the policy's is "
                f"{1 / wanted_s:.4g} Hz (a period of {wanted_s:g} s)"
            )
        elif pace.missed_share > MAX_MISSED_SHARE:
            fault = f"{pace.missed_share:.0%} of the samples come too late to answer: {MISSED_HINT}"
        else:
            return ""
        if self.live or watched_s >= self.verdict_s:
            raise self._latch(Reason.SAMPLE_RATE, fault)
        return f"a steady sample rate of {1 / wanted_s:.4g} Hz"

    def _readiness_doubt(self, sample: Frame) -> str:
        for signal, value in zip(self._interface.signals, sample, strict=True):
            low, high = signal.ready_window
            if not low <= value <= high:
                return f"{signal.name} to be within {low:g} to {high:g} {signal.unit}".rstrip()
        return ""
