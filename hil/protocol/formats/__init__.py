"""Wire formats. Each sets FORMAT, and is found by its name: that of its table in a rig file."""
