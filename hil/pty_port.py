"""A pseudo-terminal, so that a simulated rig can offer a serial port of its own."""

import os
import select
from collections.abc import Sequence
from contextlib import suppress

from ..controller import InputError
from .link import Link
from .text_lines import TextLink

_READ_WAIT_S = 0.001


class Pty:
    """`play` takes this end, once. The host opens `Serial(pty.port)`."""

    def __init__(self) -> None:
        if os.name != "posix":
            raise InputError("this system has no ptys; use a virtual serial port pair")
        import tty

        try:
            # Holding the far end open too lets hosts come and go.
            self._near, self._far = os.openpty()
        except OSError as error:
            raise InputError(f"cannot create a pty: {error.strerror}") from None
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)

    def open(self, incoming: Sequence[str], timeout_s: float) -> Link:
        return TextLink(self, incoming)

    def read(self) -> bytes:
        select.select([self._near], [], [], _READ_WAIT_S)
        with suppress(BlockingIOError):
            return os.read(self._near, 2**16)
        return b""

    def write(self, data: bytes) -> None:
        # As on a real wire, what nobody reads is lost.
        with suppress(BlockingIOError):
            os.write(self._near, data)

    def close(self) -> None:
        os.close(self._near)
        os.close(self._far)
