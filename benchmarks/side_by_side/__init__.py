"""rigloop and its peers, measured in one run. `make bench` runs it, and rewrites docs/speed.md."""
