"""Learning on a rig. This process plans and saves, while another one answers the wire."""

from .progress import RigStatus
from .terms import Terms
from .training import RigTraining, train

__all__ = ["RigStatus", "RigTraining", "Terms", "train"]
