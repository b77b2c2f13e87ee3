"""Everything simulated: tasks, plants, the episode loop, training and evaluation."""

from ..controller.outcomes import Trace
from .evaluation import Evaluation, evaluate, simulate
from .fitting import Fit, Measurements, fit
from .interrupts import Interrupted
from .task import Task
from .task_files import copy_task, load_task, parse_task, task_names
from .training import Training, train

__all__ = [
    "Evaluation",
    "Fit",
    "Interrupted",
    "Measurements",
    "Task",
    "Trace",
    "Training",
    "copy_task",
    "evaluate",
    "fit",
    "load_task",
    "parse_task",
    "simulate",
    "task_names",
    "train",
]
