"""One file for each group of commands."""

from .app import run

__all__ = ["run"]
