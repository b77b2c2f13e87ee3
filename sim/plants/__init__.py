"""One file for each plant. See `PlantModel`."""

from ._effects import EffectNames
from ._own import OwnModel, start_of

__all__ = ["EffectNames", "OwnModel", "start_of"]
