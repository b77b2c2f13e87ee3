"""Writing, reading and replaying logs, and reading any other CSV file."""

from .log import Log, check_log
from .measurements import read_measurements
from .profile import Profile, read_profile
from .reader import Recording, read_log
from .replay import Replay, replay

__all__ = [
    "Log",
    "Profile",
    "Recording",
    "Replay",
    "check_log",
    "read_log",
    "read_measurements",
    "read_profile",
    "replay",
]
