"""The guard and its checks. Nothing here does I/O or reads a clock."""

from .guard import (
    MAX_MISSED_FRACTION,
    MISSED_HINT,
    PERIOD_TOLERANCE,
    TIMEOUT_PERIODS,
    Guard,
    timeout_or_default,
)
from .rate import SampleClock
from .readings import Channel, Frame, float32
from .stop import Reason, Stop

__all__ = [
    "MAX_MISSED_FRACTION",
    "MISSED_HINT",
    "PERIOD_TOLERANCE",
    "TIMEOUT_PERIODS",
    "Channel",
    "Frame",
    "Guard",
    "Reason",
    "SampleClock",
    "Stop",
    "float32",
    "timeout_or_default",
]
