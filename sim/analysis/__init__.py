"""Measuring a frozen policy."""

from .evaluation import Evaluation, check_fit, evaluate, fitting_task, simulate
from .robustness import MAX_COST_RATIO, Change, Margin, Margins, Reach, Result, margins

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
