"""A CAN bus. It is apart, so that a serial run does not import python-can."""

from .bus import open_bus

__all__ = ["open_bus"]
