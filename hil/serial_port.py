"""A serial port, through pyserial."""

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import serial
from serial.tools.list_ports import comports

from ..controller import InputError
from ..controller.files import StrPath
from .link import Link, Reason, Stop
from .text_lines import TextLink

_READ_WAIT_S = 0.001
_MAX_READ_BYTES = 2**16
_ADVICE = {
    errno.EACCES: "permission denied; on Linux, join the dialout group",
    errno.EAGAIN: "another program is using it",
    errno.EBUSY: "another program is using it",
}


class Serial:
    """A device such as /dev/ttyACM0 or COM3, or a pyserial URL, that speaks plain text lines."""

    def __init__(self, port: StrPath, baud: int = 115200) -> None:
        port = os.fspath(port)
        if not 0 < baud < 2**31:
            raise InputError(f"the baud rate must be positive and below 2**31, not {baud}")
        if os.name == "posix" and "://" not in port and not Path(port).exists():
            found = ", ".join(sorted(item.device for item in comports())) or "none"
            raise InputError(f"there is no serial port {port}; ports on this machine: {found}")
        self.port = port
        self.baud = baud

    def open(self, incoming: Sequence[str], timeout_s: float) -> Link:
        try:
            # With no write timeout, a full buffer would hang the loop.
            device = serial.serial_for_url(
                self.port, self.baud, timeout=_READ_WAIT_S, write_timeout=timeout_s, exclusive=True
            )
        except Exception as error:  # pyserial lets termios.error, which is no OSError, through
            cause = _ADVICE.get(getattr(error, "errno", 0), error)
            raise InputError(f"cannot open {self.port} as a serial port: {cause}") from None
        return TextLink(_Port(device), incoming)


class _Port:
    def __init__(self, device: serial.Serial) -> None:
        self._device = device

    def read(self) -> bytes:
        with self._in_use():
            data = self._device.read(1)
            while data and len(data) < _MAX_READ_BYTES and (waiting := self._device.in_waiting):
                data += self._device.read(waiting)
            return data

    def write(self, data: bytes) -> None:
        with self._in_use():
            try:
                self._device.write(data)
            except serial.SerialTimeoutException:
                # What is queued is stale by now, and would keep the safe value waiting.
                self._device.reset_output_buffer()
                raise

    def close(self) -> None:
        with suppress(Stop), self._in_use():
            self._device.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # unplugging raises SerialException, OSError or termios.error
            raise Stop(Reason.LINK, f"the link on {self._device.port} broke: {error}") from None
