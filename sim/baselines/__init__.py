"""One file for each kind of baseline. See `Baseline`."""
