"""What the four tile-coded learners share. They follow Rogers's thesis; see `docs/tiles.md`."""

from .kernels import Rule
from .learner import TileLearner
from .settings import TileSettings

__all__ = ["Rule", "TileLearner", "TileSettings"]
