"""Everything simulated: tasks, plants, the episode loop, training, evaluation, fits and sweeps."""

from ..controller.outcomes import Trace
from .evaluation import Evaluation, evaluate, simulate
from .fitting import Fit, Measurements, fit
from .interrupts import Interrupted
from .sweeping import Between, Sweep, sweep
from .task import Task
from .task_files import copy_task, load_task, parse_task, task_names
from .training import Training, train

__all__ = [
    "Between",
    "Evaluation",
    "Fit",
    "Interrupted",
    "Measurements",
    "Sweep",
    "Task",
    "Trace",
    "Training",
    "copy_task",
    "evaluate",
    "fit",
    "load_task",
    "parse_task",
    "simulate",
    "sweep",
    "task_names",
    "train",
]
