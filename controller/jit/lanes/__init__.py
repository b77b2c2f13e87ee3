"""Kernels specialised for the constants of their arguments, and run in vector lanes."""

from .batch import Batch, Rows, Shaped, batch_for
from .specialise import Obstacle, in_one_lane, outline

__all__ = ["Batch", "Obstacle", "Rows", "Shaped", "batch_for", "in_one_lane", "outline"]
