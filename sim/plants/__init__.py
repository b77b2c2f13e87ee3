"""One file for each plant. See `PlantModel`."""

from ._own import OwnModel, start_of

__all__ = ["OwnModel", "start_of"]
