"""The course of training, in simulation or behind another backend."""

from .backend import ClosedError
from .checkpoint import Checkpoint, Progress
from .design import design
from .experience import Experience, Update
from .start import teacher_for
from .trainer import Trainer
from .training import Training, check_request, free_checkpoint_name, train

__all__ = [
    "Checkpoint",
    "ClosedError",
    "Experience",
    "Progress",
    "Trainer",
    "Training",
    "Update",
    "check_request",
    "design",
    "free_checkpoint_name",
    "teacher_for",
    "train",
]
