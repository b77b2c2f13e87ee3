"""The `rigloop` command. Each subcommand is a few calls that a script could make too."""

from .app import main

__all__ = ["main"]
