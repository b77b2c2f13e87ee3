"""Numbers, tables and commands as the terminal and the pages show them."""

import shlex
from collections.abc import Sequence


def command_line(*words: object) -> str:
    """A command that can be pasted into a shell."""
    return shlex.join(["rigloop", *map(str, words)])


def amount(value: float, unit: str = "", digits: int = 4) -> str:
    form = ",.0f" if 10**digits <= abs(value) < 1e9 else f".{digits}g"
    return f"{value:{form}} {unit}".rstrip()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
