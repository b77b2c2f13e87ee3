"""Checking a new rig."""

from .check import Check, SentPulse, check
from .pulse import PulseChoice
from .values import Measured

__all__ = ["Check", "Measured", "PulseChoice", "SentPulse", "check"]
