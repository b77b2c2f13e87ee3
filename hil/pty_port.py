"""A pseudo-terminal, so that a simulated rig can offer a serial port of its own."""

import os
import select
import threading
from contextlib import suppress

from ..controller import InputError, Interface
from .link import Link
from .rig_file import PLAIN, RigFile
from .serial_port import DescriptorPort

_BRIDGE_WAIT_S = 0.05


class Pty:
    """`play` takes this end, once. It speaks as the rig file says, or else plain text lines.

    The host opens `Serial(pty.port)`, or `load_rig(path, port=pty.port)`.
    """

    def __init__(self, rig: RigFile = PLAIN) -> None:
        if os.name != "posix":
            raise InputError("this system has no ptys; use a virtual serial port pair")
        if not rig.format.fits_a_serial_port:
            raise InputError(f'{rig.path}: CAN on a pty needs interface = "slcan"')
        self._rig = rig
        self._terminal = _Terminal()
        self.port = self._terminal.port

    def open(self, interface: Interface, timeout_s: float) -> Link:
        try:
            link = self._rig.link(interface)
            if not link.is_broadcast:
                link.port = DescriptorPort(self._terminal)
                return link
            # An adapter's driver opens a port by its name, which the near end of a pty lacks.
            bridge = _Bridge(self._terminal)
        except InputError:
            self._terminal.close()
            raise
        try:
            link.on_close = bridge.close
            return link.open(bridge.port, timeout_s)
        except InputError:
            bridge.close()
            raise


class _Terminal:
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


class _Bridge:
    """A second pty, joined to the first as by a null-modem cable."""

    def __init__(self, first: _Terminal) -> None:
        second = _Terminal()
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
