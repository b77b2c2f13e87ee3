"""A policy's margins. See `docs/margins.md`."""

from .analysis import Assessment, LinearMargins, Margins, assess, linear_margins, margins

__all__ = ["Assessment", "LinearMargins", "Margins", "assess", "linear_margins", "margins"]
