"""Everything simulated: tasks, plants, the episode loop, training, evaluation, fits and sweeps."""

from ..controller.policy import Trace
from .analysis import Evaluation, evaluate, simulate
from .engine import Interrupted, SlowPlantWarning
from .identification import Fit, Measurements, fit
from .sweep import Between, Sweep, sweep
from .task import Task, copy_task, load_task, parse_task, task_names
from .training import Training, design, train

__all__ = [
    "Between",
    "Evaluation",
    "Fit",
    "Interrupted",
    "Measurements",
    "SlowPlantWarning",
    "Sweep",
    "Task",
    "Trace",
    "Training",
    "copy_task",
    "design",
    "evaluate",
    "fit",
    "load_task",
    "parse_task",
    "simulate",
    "sweep",
    "task_names",
    "train",
]
