"""What the four tile-coded learners share. They follow Rogers's thesis; see `docs/learners.md`."""

from .kernels import Rule
from .learner import TileLearner
from .settings import TileSettings

__all__ = ["Rule", "TileLearner", "TileSettings"]
