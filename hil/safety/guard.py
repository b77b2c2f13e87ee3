"""The guard decides what may go to a rig. It does no I/O, and its caller tells it the time."""

import math
from collections.abc import Sequence

from ...controller import InputError, Interface
from .rate import SampleClock
from .readings import Channel, Frame, Readings, float32
from .stop import Reason, Stop

TIMEOUT_PERIODS = 5
START_UP_S = 10.0  # boards reboot when their port is opened
PERIOD_TOLERANCE = 0.1
MAX_MISSED_FRACTION = 0.25  # within the clock's window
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

    `channels` are the task's signals, then any watched values. With `is_broadcast` they come at
    their own rates, which may be faster than the task's, and the host keeps the time.

    With `survives_falls`, one of the task's signals beyond its limits is a fall, and no fault: the
    safe value passes until `permit`. A signal that is not finite, or a watched value, is a fault.
    """

    def __init__(
        self,
        interface: Interface,
        armed: bool,
        lock_step: bool,
        timeout_s: float,
        now_s: float,
        channels: Sequence[Channel] = (),
        is_broadcast: bool = False,
        survives_falls: bool = False,
    ) -> None:
        channels = channels or [Channel.of(signal) for signal in interface.signals]
        self.armed = armed
        self.live = False
        self.is_starting = True
        self.is_link_sound = False  # whether or not the signals are in their ready windows
        self.waiting_for = "the first sample"
        self.lagging = ""  # the signals that were too old or too slow, if only some were
        self.first_sample_s: float | None = None
        self.falls = 0
        self.last_fall = self.fallen_signal = ""
        self.ready_answers = 0  # in a row, with everything ready but for a `permit`
        self._is_ready = False
        self._is_permitted = True
        self._may_fall = len(interface.signals) * survives_falls  # so many of the channels
        self._period_s = interface.period_s
        self._lock_step = lock_step
        self._is_broadcast = is_broadcast and not lock_step
        self._timeout_s = timeout_s
        longest_gap_s = math.inf if lock_step or is_broadcast else 0.6 * self._period_s
        self.readings = Readings(channels, timeout_s, not self._is_broadcast, longest_gap_s)
        # A drive that is not armed does not report the state that a watch waits for.
        self._judged = channels if armed else channels[: len(interface.signals)]
        self._limits = [(index, *item.allowed) for index, item in enumerate(self._judged)]
        self._samples = SampleClock(self._period_s)
        self._deadlines = SampleClock(self._period_s) if self._is_broadcast else self._samples
        # By then, any unevenness while the rig booted has left the measurement.
        self.verdict_s = 0.0 if lock_step else 4 * self._samples.shortest_window_s
        self._safe = interface.command.safe
        self._lowest, self._highest = map(float32, interface.command.span)
        self._start_up_s = max(START_UP_S, timeout_s, *(item.timeout_s or 0 for item in channels))
        self._started_by_s = now_s + self._start_up_s
        self._untimed: tuple[int, float] | None = None
        self._arrivals_in_a_row = 0
        self._last_sample_s = -math.inf
        self._last_look_s = now_s
        self._latched = False

    def inspect(self, frames: Sequence[Frame], now_s: float, emptied_s: float = math.inf) -> int:
        """Judge all that has arrived since the port was last emptied. Counts whole samples."""
        # First, because after a stall of the host, what waited in the buffer is not fresh.
        self._check_fresh(now_s)
        self._last_look_s = now_s
        if self._untimed:
            arrival, self._untimed = self._untimed, None
            self._check_pace(self._note_arrival(*arrival))
        # After a shorter stall, they may be as old as its start.
        samples, came_s = 0, emptied_s if now_s - emptied_s > self._timeout_s / 4 else now_s
        for frame in frames:
            samples += self.readings.take(frame, came_s)
            if self.live or self.falls:
                self._check_limits()
        if samples and self.live:
            self._untimed = samples, now_s  # the mean rate can wait until the command is out
        elif samples:
            self._consider_going_live(samples, now_s)
        return samples

    def note_deadlines(self, count: int, now_s: float) -> None:
        """With `is_broadcast`: so many of the host's deadlines have passed since the last call."""
        self._deadlines.note(count, now_s)

    def release(self, command: float, now_s: float) -> float | None:
        """What to send in place of `command`; None for nothing."""
        if self.live:
            self._check_fresh(now_s)
            if not self._lowest <= command <= self._highest:
                raise self._latch(Reason.BAD_COMMAND, f"the command {command:g} is out of range")
        self.ready_answers += self._is_ready
        if not self.armed:
            return None
        return command if self.live else self._safe

    def permit(self) -> None:
        """After a fall: go live with the next sample. It lapses if that is not ready."""
        self._is_permitted = self._is_ready

    def excuse(self, pause_s: float) -> None:
        """In lock-step, nothing ages while the rig waits for its answer."""
        if self._lock_step:
            self.readings.postpone(pause_s)

    def shut(self) -> None:
        """Never go live again."""
        self.live, self._latched = False, True

    def _latch(self, reason: Reason, detail: str) -> Stop:
        self.shut()
        return Stop(reason, detail)

    def _consider_going_live(self, samples: int, now_s: float) -> None:
        pace_doubt = self._check_pace(self._note_arrival(samples, now_s))
        if self._latched:
            return
        self.waiting_for = pace_doubt or self._readiness_doubt(now_s)
        is_valid = now_s <= self.readings.fresh_until_s and math.isfinite(sum(self.readings.values))
        self.is_link_sound = is_valid and not pace_doubt
        self._is_ready = not self.waiting_for
        if self.falls and not self._is_ready:
            self._withdraw_permit()
        self.live = self._is_ready and self._is_permitted
        is_streaming = self._arrivals_in_a_row >= _STREAMING_AFTER
        if self.live or (is_streaming and now_s <= self.readings.fresh_until_s):
            self.is_starting = False

    def _note_arrival(self, samples: int, now_s: float) -> float:
        """Returns for how long the rig has been sending."""
        gap_s, self._last_sample_s = now_s - self._last_sample_s, now_s
        self._arrivals_in_a_row = self._arrivals_in_a_row + 1 if gap_s <= self._timeout_s else 1
        if self.is_starting and gap_s > self._samples.shortest_window_s:  # the first, or a reboot
            self.first_sample_s = now_s
            self._samples.restart()
        self._samples.note(samples, now_s)
        return now_s - (self.first_sample_s or 0.0)

    def _check_fresh(self, now_s: float) -> None:
        if now_s <= self.readings.fresh_until_s:
            return
        if self.is_starting and now_s <= self._started_by_s:
            return
        stale = self.readings.stale(now_s)
        self.lagging = " or ".join(stale) if len(stale) < len(self.readings.values) else ""
        what = self.lagging or "sample"
        if self.is_starting:
            is_fitful = not self.lagging and self.first_sample_s is not None
            what = "steady stream of samples" if is_fitful else f"valid {what}"
            raise self._latch(Reason.SILENCE, f"no {what} came in the first {self._start_up_s:g} s")
        if (stalled_s := now_s - self._last_look_s) > self._timeout_s / 2:
            raise self._latch(Reason.SILENCE, f"this host stalled for {stalled_s:.2g} s")
        raise self._latch(Reason.SILENCE, f"no valid {what} came for {min(stale.values()):g} s")

    def _check_limits(self) -> None:
        values = self.readings.values
        for index, low, high in self._limits:
            if not low <= values[index] <= high:
                was_live, self.live = self.live, False
                if index < self._may_fall and math.isfinite(values[index]):
                    self._withdraw_permit()
                    self.waiting_for = self._judged[index].wish()
                    if was_live:
                        self.falls, self.fallen_signal = self.falls + 1, self._judged[index].name
                        self.last_fall = self._judged[index].breach(values[index])
                elif self.armed:
                    raise self._latch(Reason.LIMIT, self._judged[index].breach(values[index]))

    def _withdraw_permit(self) -> None:
        self._is_ready = self._is_permitted = False
        self.ready_answers = 0

    def _check_pace(self, watched_s: float) -> str:
        """What there is still to wait for, if anything."""
        if self._lock_step:
            return ""
        wanted_s, period_s = self._period_s, self._samples.period_s
        if period_s is None:
            return "the sample rate to be measured"
        is_slow = period_s > (1 + PERIOD_TOLERANCE) * wanted_s and self.readings.has_a_rate
        is_fast = period_s < (1 - PERIOD_TOLERANCE) * wanted_s and not self._is_broadcast
        if is_slow or is_fast:
            self.lagging = self.readings.last_to_come if self._is_broadcast else ""
            what = f"the rate of {self.lagging}" if self.lagging else "the rig's sample rate"
            fault = (
                f"{what} is {1 / period_s:.3g} Hz, and the policy's is {1 / wanted_s:.4g} Hz "
                f"(a period of {wanted_s:g} s)"
            )
        elif (missed_fraction := self._deadlines.missed_fraction) > MAX_MISSED_FRACTION:
            fault = f"{missed_fraction:.0%} of the samples come too late to answer: {MISSED_HINT}"
        else:
            return ""
        if self.live or watched_s >= self.verdict_s:
            raise self._latch(Reason.SAMPLE_RATE, fault)
        return f"a steady sample rate; so far {fault}"

    def _readiness_doubt(self, now_s: float) -> str:
        if stale := self.readings.stale(now_s):
            return f"a valid {' and '.join(stale)}"
        for channel, value in zip(self._judged, self.readings.values, strict=False):
            low, high = channel.ready
            if not low <= value <= high:
                return channel.wish()
        return ""
