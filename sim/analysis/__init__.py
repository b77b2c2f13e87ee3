"""Measuring a frozen policy."""

from .evaluation import Evaluation, evaluate
from .robustness import MAX_COST_RATIO, Change, Margin, Margins, Reach, Result, margins
from .simulation import simulate
from .wiring import check_fit, fitting_task

__all__ = [
    "MAX_COST_RATIO",
    "Change",
    "Evaluation",
    "Margin",
    "Margins",
    "Reach",
    "Result",
    "check_fit",
    "evaluate",
    "fitting_task",
    "margins",
    "simulate",
]
