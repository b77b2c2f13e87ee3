"""Pseudo-terminals: one alone, or two that are joined."""

import os
import select
import threading
from contextlib import suppress

from ...controller import InputError

_BRIDGE_WAIT_S = 0.05


class Terminal:
    """The near end, with what `DescriptorPort` uses of a pyserial device."""

    def __init__(self) -> None:
        import tty

        try:
            # Holding the far end open too lets hosts come and go.
            self._near, self._far = os.openpty()
        except OSError as error:
            raise InputError(f"cannot create a pty: {error.strerror}") from None
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port = os.ttyname(self._far)

    def fileno(self) -> int:
        return self._near

    def reset_output_buffer(self) -> None:
        """A host empties the port when it opens it."""

    def close(self) -> None:
        os.close(self._near)
        os.close(self._far)


class NullModem:
    """A second pty, joined to the first as by a null-modem cable."""

    def __init__(self, first: Terminal) -> None:
        second = Terminal()
        self.port = second.port
        self._other = {first: second, second: first}
        self._is_closed = False
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_closed = True
        self._thread.join()
        for terminal in self._other:
            terminal.close()

    def _carry(self) -> None:
        while not self._is_closed:
            for terminal in select.select(list(self._other), (), (), _BRIDGE_WAIT_S)[0]:
                # As on a real wire, what nobody reads is lost.
                with suppress(BlockingIOError):
                    os.write(self._other[terminal].fileno(), os.read(terminal.fileno(), 2**14))
