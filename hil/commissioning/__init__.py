"""Checking a new rig."""

from .check import Check, check
from .values import Measured

__all__ = ["Check", "Measured", "check"]
