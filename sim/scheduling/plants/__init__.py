"""One file for each scheduler's plant. See `PlantModel`."""
