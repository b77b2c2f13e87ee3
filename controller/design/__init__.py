"""Controllers from models: LQG and PID design, and fitting a linear model."""

from .closed_loop import ClosedLoop, act, observe
from .identification import IdentifiedModel, Recording, identify
from .linear_controller import LinearController, closest_policy
from .lqg import LinearPlant, Lqg, LqgWeights
from .pi import tune_pi
from .pid import pid
from .requirements import (
    AS_BUILT,
    LATE,
    LOADED,
    MAX_CHATTER,
    MAX_RINGING,
    MAX_STEADY_ERROR,
    RINGING_CHATTER,
    RINGING_ERROR,
    SETTLED_FRACTION,
    STRONG,
    WEAK,
    Drive,
    settling_terms,
)
from .state_space import state_space
from .tuning import Episodes, Trial, one_blas_thread, tune_lqg

__all__ = [
    "AS_BUILT",
    "LATE",
    "LOADED",
    "MAX_CHATTER",
    "MAX_RINGING",
    "MAX_STEADY_ERROR",
    "RINGING_CHATTER",
    "RINGING_ERROR",
    "SETTLED_FRACTION",
    "STRONG",
    "WEAK",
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
    "settling_terms",
    "state_space",
    "tune_lqg",
    "tune_pi",
]
