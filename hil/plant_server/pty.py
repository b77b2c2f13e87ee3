"""A pseudo-terminal as a connection, so that a simulated rig can offer a port of its own."""

import os

from ...controller import InputError, Interface
from ..protocol import PLAIN, Link, RigFile
from ..transport import DescriptorPort, NullModem, Terminal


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
        self._terminal = Terminal()
        self.port = self._terminal.port

    def link(self, interface: Interface) -> Link:
        return self._rig.link(interface)

    def open(self, interface: Interface, timeout_s: float) -> Link:
        try:
            link = self.link(interface)
            if not link.is_broadcast:
                link.port = DescriptorPort(self._terminal)
                return link
            # An adapter's driver opens a port by its name, which the near end of a pty lacks.
            bridge = NullModem(self._terminal)
        except InputError:
            self._terminal.close()
            raise
        try:
            link.on_close = bridge.close
            return link.open(bridge.port, timeout_s)
        except InputError:
            bridge.close()
            raise
