"""Controllers from models: LQG and PID design, and fitting a linear model."""

from .closed_loop import ClosedLoop, act, observe
from .identification import IdentifiedModel, Recording, identify
from .linear_controller import LinearController, closest_policy
from .lqg import LinearPlant, Lqg, LqgWeights
from .pi import tune_pi
from .pid import pid
from .state_space import state_space
from .tuning import Drive, Episodes, Trial, one_blas_thread, tune_lqg

__all__ = [
    "ClosedLoop",
    "Drive",
    "Episodes",
    "IdentifiedModel",
    "LinearController",
    "LinearPlant",
    "Lqg",
    "LqgWeights",
    "Recording",
    "Trial",
    "act",
    "closest_policy",
    "identify",
    "observe",
    "one_blas_thread",
    "pid",
    "state_space",
    "tune_lqg",
    "tune_pi",
]
