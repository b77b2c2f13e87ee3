"""The `rigloop` command. Each subcommand is a few calls that a script could make too."""

import sys

__all__ = ["main"]


def main() -> None:
    try:
        from .commands import run
    except KeyboardInterrupt:
        sys.exit("interrupted")
    run()
