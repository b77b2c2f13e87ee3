"""Controllers from models: LQR and PID design, and fitting a linear model."""

from .identification import Fit, Recording, identify
from .linear import (
    EFFORT_WEIGHT,
    LinearLaw,
    LinearModel,
    cost_weights,
    design_lqr,
    lqr_gains,
    priced_quantity,
)
from .pi import pi_agent, tune_pi

__all__ = [
    "EFFORT_WEIGHT",
    "Fit",
    "LinearLaw",
    "LinearModel",
    "Recording",
    "cost_weights",
    "design_lqr",
    "identify",
    "lqr_gains",
    "pi_agent",
    "priced_quantity",
    "tune_pi",
]
