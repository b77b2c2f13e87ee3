"""Controllers from models: LQR and PID design, and fitting a linear model."""

from .identification import Fit, Recording, identify
from .linear import (
    EFFORT_WEIGHT,
    LinearLaw,
    LinearModel,
    cost_weights,
    design_lqr,
    priced_quantity,
)
from .linear_controller import LinearController
from .lqg import LinearPlant, Lqg, LqgWeights
from .pi import tune_pi
from .pid import pid
from .state_space import state_space

__all__ = [
    "EFFORT_WEIGHT",
    "Fit",
    "LinearController",
    "LinearLaw",
    "LinearModel",
    "LinearPlant",
    "Lqg",
    "LqgWeights",
    "Recording",
    "cost_weights",
    "design_lqr",
    "identify",
    "pid",
    "priced_quantity",
    "state_space",
    "tune_pi",
]
