"""One file for each scheduler's baseline. See `Baseline`."""
