"""One file for each learner. See `Learner`."""

from ._base import Brief, DivergenceError, Learner, Round, Verdict, find_learner
from ._grid import GridSettings
from ._survey import surveyed

__all__ = [
    "Brief",
    "DivergenceError",
    "GridSettings",
    "Learner",
    "Round",
    "Verdict",
    "find_learner",
    "surveyed",
]
