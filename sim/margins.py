"""A policy's margins. See `docs/report.md`."""

from .analysis import LinearMargins, Margins, linear_margins, margins

__all__ = ["LinearMargins", "Margins", "linear_margins", "margins"]
