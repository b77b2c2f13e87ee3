"""What the guard knows of each value from the rig."""

import math
from array import array
from dataclasses import dataclass
from typing import Literal, Self

from ...controller import Signal
from ...controller.interface import describe_breach

Window = tuple[float, float]


def float32(value: float) -> float:
    return array("f", (value,))[0]


def is_within(value: float, window: Window) -> bool:
    """NaN is within none."""
    return window[0] <= value <= window[1]


@dataclass(frozen=True)
class Channel:
    name: str
    unit: str
    allowed: Window  # its limits; without any, all that is not far outside its range
    ready: Window
    plausible: Window  # not far outside its range
    has_limits: bool
    timeout_s: float | None = None  # of its own, if it comes less often than each period
    is_discrete: bool = False  # a state, such as a gear, and not a measurement
    is_constant: bool = False  # the rig file gives it, and it is part of every frame
    turn: float | None = None  # by which it jumps where the rig file wraps it
    before_arm: tuple[float, ...] | Literal["any"] = ()  # what else it may be until on_arm

    @classmethod
    def of(cls, signal: Signal) -> Self:
        plausible = _around_the_range(signal)
        windows = signal.allowed if signal.limits else plausible, signal.ready_window, plausible
        is_discrete = signal.categories is not None
        return cls(signal.name, signal.unit, *windows, bool(signal.limits), is_discrete=is_discrete)

    @classmethod
    def watched(cls, name: str, window: Window) -> Self:
        low, high = window = float32(window[0]), float32(window[1])
        return cls(name, "", window, window, window, low < high, is_discrete=low == high)

    def describe_ready_window(self) -> str:
        low, high = self.ready
        window = f"{low:g}" if low == high else f"within {low:g} to {high:g} {self.unit}"
        return f"{self.name} to be {window}".rstrip()

    def describe_breach(self, value: float) -> str:
        """Of a value that is not allowed."""
        if self.has_limits or self.allowed[0] == self.allowed[1] or not math.isfinite(value):
            return describe_breach(self.name, self.unit, self.allowed, value)
        return f"{self.name} was {value:g}, far outside its range"


def _around_the_range(signal: Signal) -> Window:
    """The range, and as much again on each side. A variance may be 0, or rounded to just below."""
    low, high = signal.range
    if signal.scale == "log":
        return -high, high * (high / low)
    return low - (high - low), high + (high - low)
