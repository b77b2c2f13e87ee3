"""A guard on a bench. Times are binary fractions, so that a case can sit exactly on a threshold."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from rigloop.controller import Command, Interface, Signal
from rigloop.controller.interface import Machine
from rigloop.hil.safety import Channel, Guard, GuardSettings, Stop

SAFE, PERIOD_S, TIMEOUT_S, START_S = -0.5, 1 / 32, 1 / 8, 64.0
TICK = 2**-20
X = Signal(name="x", unit="m", range=(-2, 2), limits=(-1, 1), ready=(-0.25, 0.25))
Y = Signal(name="y", range=(-2, 2))
GEAR = Signal(name="gear", range=(-1, 6), ready=(1, 5), categories=(0, 1, 2, 3, 4, 5))
COMMAND = Command(name="u", range=(-3, 3), safe=SAFE)
DRIVE = replace(Channel.watched("drive", (8, 8)), before_arm=(0,))


def settings(signals=(X, Y), watched=(), period_s=PERIOD_S, command=COMMAND, **options):
    """Armed. An option that is named after a signal holds changes to its channel."""
    channels = [replace(Channel.of(item), **options.pop(item.name, {})) for item in signals]
    usual = {
        "interface": Interface(period_s=period_s, signals=signals, command=command),
        "policy_signals": len(signals),
        "machine": Machine(),
        "channels": [*channels, *watched],
        "timeout_s": 4 * period_s,
        "armed": True,
    }
    return GuardSettings(**usual | options)


class Bench:
    def __init__(self, **options):
        self.now_s = START_S
        self.guard = Guard(settings(**options), self.now_s)
        self.period_s = self.guard.settings.interface.period_s

    def give(self, *frames, times=1, every_s=None, periods=1, command=1.0):
        """Whole periods, as a rig's loop runs them. Returns what goes out in each."""
        guard, sent = self.guard, []
        for _ in range(times):
            self.now_s += self.period_s if every_s is None else every_s
            if guard.settings.host_keeps_time:
                guard.note_deadlines(periods, self.now_s)
            guard.inspect(frames, self.now_s)
            guard.accept(periods, self.now_s)
            sent.append(self.release(command))
            guard.review([command] if guard.live else guard.safe)
        return sent

    def release(self, command=1.0, now_s=None):
        """Of one command."""
        released = self.guard.release([command], self.now_s if now_s is None else now_s)
        return released and released[0]

    def feed(self, times=1, x=0.0, y=0.0, **options):
        return self.give((x, y), times=times, **options)

    def go_live(self, frame=(0.0, 0.0)):
        self.give(frame, times=17)
        assert self.guard.live
        return self

    @contextmanager
    def stops(self, reason, detail=None, signal=""):
        """For this cause, and for good."""
        with pytest.raises(Stop) as raised:
            yield
        stop, guard = raised.value, self.guard
        assert (stop.reason, stop.signal, str(stop)) == (reason, signal, stop.detail)
        assert detail is None or stop.detail == detail
        assert guard.state.name == "STOPPED"
        assert self.release() == (SAFE if guard.settings.armed else None)
