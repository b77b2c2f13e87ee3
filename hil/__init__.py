"""Everything on a wire: links, the guard, running a policy, and the simulated rig."""

from .host import RunReport, run
from .link import Reason
from .pty_port import Pty
from .rig import Exchange
from .serial_port import Serial
from .simulated_rig import PlayReport, play

__all__ = ["Exchange", "PlayReport", "Pty", "Reason", "RunReport", "Serial", "play", "run"]
