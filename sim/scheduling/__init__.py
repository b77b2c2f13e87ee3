"""Filters that pay for their measurements, as plants, and their baselines."""
