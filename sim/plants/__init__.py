"""One file for each plant. See `PlantModel`."""
