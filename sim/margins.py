"""A policy's margins. See `docs/report.md`."""

from .analysis import Assessment, LinearMargins, Margins, assess, linear_margins, margins

__all__ = ["Assessment", "LinearMargins", "Margins", "assess", "linear_margins", "margins"]
