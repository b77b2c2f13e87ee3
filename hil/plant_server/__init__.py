"""A task's plant, played as a rig at the far end of a link."""

from .play import PlayReport, keep_the_machine, play, with_watched_signals
from .pty import Pty

__all__ = ["PlayReport", "Pty", "keep_the_machine", "play", "with_watched_signals"]
