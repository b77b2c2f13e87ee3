"""One file for each kind of baseline: see `Baseline`."""
