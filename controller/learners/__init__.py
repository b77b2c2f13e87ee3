"""One file for each learner. See `Learner`."""

from ._base import (
    Brief,
    DivergenceError,
    Homing,
    InfeasibleError,
    Learner,
    Round,
    Start,
    Verdict,
    find_learner,
)
from ._grid import GridSettings
from ._inputs import with_tracking_inputs
from ._survey import surveyed

__all__ = [
    "Brief",
    "DivergenceError",
    "GridSettings",
    "Homing",
    "InfeasibleError",
    "Learner",
    "Round",
    "Start",
    "Verdict",
    "find_learner",
    "surveyed",
    "with_tracking_inputs",
]
