"""Rolling counters, which tell a new frame from a repeated or an overtaken one."""

import re

from ..transport import Tally

COUNTER_NAME = re.compile("counter|alive", re.IGNORECASE)
_RESTARTED_AFTER = 8  # frames that count up from an old value


class Counter:
    """Any rising number serves, a time stamp too. Frames may be lost, so it may skip."""

    def __init__(self, name: str, modulus: int, tally: Tally) -> None:
        self._name = name
        self._modulus = modulus
        self._tally = tally
        self._sent = -1
        self._newest: float | None = None
        self._previous = 0.0
        self._rising_rejects = 0

    def advance(self) -> int:
        """The count for the next frame that is sent."""
        self._sent = (self._sent + 1) % self._modulus
        return self._sent

    def accepts(self, count: float) -> bool:
        previous, self._previous = self._previous, count
        if self._newest is not None and not self._follows(count, self._newest):
            self._rising_rejects = self._rising_rejects + 1 if self._follows(count, previous) else 0
            if self._rising_rejects < _RESTARTED_AFTER:
                what = "stood still at" if count == previous else "went back to"
                self._tally.reject(f"the counter {self._name} {what} {count:.12g}")
                return False
        self._newest, self._rising_rejects = count, 0
        return True

    def _follows(self, count: float, earlier: float) -> bool:
        return 0 < (count - earlier) % self._modulus <= self._modulus / 2
