"""The plain text protocol: one line of numbers for each sample, and one for each command."""

import re
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .link import Frame, Stop

MAX_LINE_BYTES = 4096
_LINE_END = re.compile(rb"[\r\n]")
_SEPARATOR = re.compile(rb"[ \t]*,[ \t]*|[ \t]+")
# Stricter than float(), which takes 1_0. An Arduino prints "ovf" for a number beyond 2**32.
_NUMBER = re.compile(rb"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|nan|inf|infinity|ovf)", re.IGNORECASE)


class Port(Protocol):
    """A stream of bytes. `read` and `write` raise Stop if it breaks."""

    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


def parse_line(line: bytes, values: int) -> Frame | None:
    """The numbers of a line, as float32 holds them, if it has that many and nothing else."""
    if len(line) > MAX_LINE_BYTES:
        return None
    fields = _SEPARATOR.split(line.strip().removesuffix(b",").rstrip())
    if len(fields) != values or not all(map(_NUMBER.fullmatch, fields)):
        return None
    with np.errstate(over="ignore"):
        numbers = [float(field.lower().replace(b"ovf", b"inf")) for field in fields]
        return tuple(np.array(numbers, np.float32).tolist())


def format_line(values: Sequence[float]) -> bytes:
    """The fewest digits that give each float32 back, and no exponent: `parseFloat` reads none."""
    texts = (np.format_float_positional(np.float32(value), trim="-") for value in values)
    return ",".join(texts).encode() + b"\n"


class TextLink:
    def __init__(self, port: Port, incoming: Sequence[str]) -> None:
        self.bad_frames = 0
        self._port = port
        self._incoming = incoming
        self._unfinished = b""
        self._last_bad_line = b""
        self._line_was_cut = False

    def receive(self) -> list[Frame]:
        *lines, unfinished = _LINE_END.split(self._unfinished + self._port.read())
        # Enough of an endless line is kept to know that it is too long.
        self._unfinished = unfinished[: MAX_LINE_BYTES + 1]
        frames = []
        for line in filter(bytes.strip, lines):
            frame = parse_line(line, len(self._incoming))
            if frame is None:
                self.bad_frames += 1
                self._last_bad_line = line
            else:
                frames.append(frame)
                self._last_bad_line = b""
        return frames

    def send(self, values: Sequence[float]) -> None:
        # After half of "-3", a bare "0" would make "-30".
        line = b"\n" * self._line_was_cut + format_line(values)
        try:
            self._port.write(line)
        except Stop:
            self._line_was_cut = True
            raise
        self._line_was_cut = False

    def hint(self) -> str:
        seen = self._last_bad_line or self._unfinished
        if not seen:
            return ""
        return (
            f"each line must hold {', '.join(self._incoming)} and end in a newline, but the port "
            f"gave {repr(seen[:60])[1:]}; check the format and the baud rate"
        )

    def close(self) -> None:
        self._port.close()
