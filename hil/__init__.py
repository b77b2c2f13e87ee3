"""Everything on a wire: links, the guard, running a policy, logs, and the simulated rig."""

from .checking import Check, check
from .host import run
from .learning import RigStatus, RigTraining, train
from .log_reader import Recording, read_log
from .measurements import read_measurements
from .pty_port import Pty
from .replay import Replay, replay
from .rig import Exchange
from .rig_file import RigFile, Serial, copy_rig, load_rig, rig_names
from .session import RunReport
from .simulated_rig import PlayReport, play
from .stop import Reason

__all__ = [
    "Check",
    "Exchange",
    "PlayReport",
    "Pty",
    "Reason",
    "Recording",
    "Replay",
    "RigFile",
    "RigStatus",
    "RigTraining",
    "RunReport",
    "Serial",
    "check",
    "copy_rig",
    "load_rig",
    "play",
    "read_log",
    "read_measurements",
    "replay",
    "rig_names",
    "run",
    "train",
]
