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
from .linear_controller import LinearController
from .pi import pi_agent, tune_pi
from .pid import pid
from .state_space import state_space

__all__ = [
    "EFFORT_WEIGHT",
    "Fit",
    "LinearController",
    "LinearLaw",
    "LinearModel",
    "Recording",
    "cost_weights",
    "design_lqr",
    "identify",
    "lqr_gains",
    "pi_agent",
    "pid",
    "priced_quantity",
    "state_space",
    "tune_pi",
]
