"""The guard and its checks. Nothing here does I/O or reads a clock."""

from .arming import Waiver, parse_waivers, require_bounds, require_declared
from .channel import Channel, float32
from .freshness import TIMEOUT_PERIODS, timeout_or_default
from .guard import Guard
from .jump import Gates
from .rate import MAX_MISSED_FRACTION, MISSED_HINT, PERIOD_TOLERANCE, time_to_measure_s
from .readings import Frame
from .ready import LONGEST_WAIT_S, dwell_samples
from .recovery import RECOVERY_FRACTION
from .settings import GuardSettings
from .stop import Reason, Stop
from .stuck import Answers

__all__ = [
    "LONGEST_WAIT_S",
    "MAX_MISSED_FRACTION",
    "MISSED_HINT",
    "PERIOD_TOLERANCE",
    "RECOVERY_FRACTION",
    "TIMEOUT_PERIODS",
    "Answers",
    "Channel",
    "Frame",
    "Gates",
    "Guard",
    "GuardSettings",
    "Reason",
    "Stop",
    "Waiver",
    "dwell_samples",
    "float32",
    "parse_waivers",
    "require_bounds",
    "require_declared",
    "time_to_measure_s",
    "timeout_or_default",
]
