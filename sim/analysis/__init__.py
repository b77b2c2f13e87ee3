"""Measuring a frozen policy."""

from .evaluation import Evaluation, check_fit, evaluate, fitting_task, simulate

__all__ = ["Evaluation", "check_fit", "evaluate", "fitting_task", "simulate"]
