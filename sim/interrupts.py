"""Putting off Ctrl-C and its kin until the work is at a point where it can stop safely."""

import signal
import threading
from types import FrameType
from typing import Any, Self

# Every signal that ends a process by default, can be caught, and is not a crash.
ENDING = (
    "SIGINT",
    "SIGTERM",
    "SIGHUP",
    "SIGQUIT",
    "SIGBREAK",
    "SIGUSR1",
    "SIGUSR2",
    "SIGALRM",
    "SIGVTALRM",
    "SIGPROF",
    "SIGXCPU",
    "SIGPWR",
)
SUSPENDING = ("SIGTSTP", "SIGTTIN", "SIGTTOU")


class Interrupted(KeyboardInterrupt):
    """Raised once the work has stopped safely. `result` is what the call would have returned."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result


class Interrupts:
    """Within `with`, these signals only set `received`. Outside the main thread it does nothing."""

    def __init__(self, names: tuple[str, ...] = ENDING) -> None:
        self.received: str | None = None
        self._names = names
        self._replaced: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in signal.Signals:
                if number.name in self._names and _is_ours_to_take(number):
                    self._replaced[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.received = self.received or signal.Signals(number).name


def _is_ours_to_take(number: signal.Signals) -> bool:
    """Ctrl-C always stops the work. Others are left to `nohup`, or to the program's own handler."""
    handler = signal.getsignal(number)
    return handler == signal.SIG_DFL or (number == signal.SIGINT and handler is not None)
