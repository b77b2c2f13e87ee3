"""A policy's margins. See `docs/report.md`."""

from .analysis import Margins, margins

__all__ = ["Margins", "margins"]
