"""One file for each kind of baseline: see `Baseline`."""

from ._cache import designs_folder

__all__ = ["designs_folder"]
