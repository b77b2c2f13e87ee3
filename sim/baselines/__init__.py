"""One file for each kind of baseline (see `Baseline`), and the linearised plant."""

from ._linearise import Linearisation, linearise

__all__ = ["Linearisation", "linearise"]
