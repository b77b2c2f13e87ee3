"""The course of training, in simulation or behind another backend."""

from .backend import ClosedError
from .checkpoint import Checkpoint, Progress
from .design import design
from .experience import Experience, Update
from .start import teacher_for
from .trainer import Trainer
from .training import (
    UNFINISHED_SUFFIX,
    Training,
    check_request,
    free_checkpoint_name,
    save_unfinished,
    train,
)

__all__ = [
    "UNFINISHED_SUFFIX",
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
    "save_unfinished",
    "teacher_for",
    "train",
]
