"""Where exported C can run. Each file sets `TARGET`, and is found by its name."""
