"""An emulated chip as one more serial port."""

import os
import select
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...controller import InputError

_BOOT_S = 30.0
# An emulator outlives its UART. So a shell waits for the end of its own input, which comes however
# this process ends, and then kills the emulator. $1 onwards is the command, and the UART is fd 1.
_WHILE_WE_LIVE = '"$@" <&1 & exec >&- 2>&-; read -r _; kill -KILL $!; wait'


class Emulator:
    """`port` is its UART."""

    def __init__(self, terminal: int, process: "subprocess.Popen[bytes]") -> None:
        assert process.stderr is not None
        self.port = os.ttyname(terminal)
        self._terminal, self._messages = terminal, process.stderr.fileno()
        self._said = b""

    def await_boot(self) -> None:
        """For firmware that sends a byte once it listens. Raises InputError."""
        if not select.select([self._terminal], (), (), _BOOT_S)[0]:
            raise InputError(f"the emulator did not start within {_BOOT_S:g} s")
        with suppress(OSError):
            if os.read(self._terminal, 1):
                return
        raise InputError(f"the emulator did not start: {self.wait(_BOOT_S)}")

    def wait(self, timeout_s: float) -> str:
        """Why it has ended; empty if it still runs after that time."""
        while select.select([self._messages], (), (), timeout_s)[0]:
            if not (more := os.read(self._messages, 4096)):
                lines = self._said.decode(errors="replace").strip().splitlines()
                return lines[-1].removeprefix("error: ") if lines else "it gave no reason"
            self._said = (self._said + more)[-4096:]
        return ""


def check_ptys() -> None:
    if os.name != "posix":
        raise InputError("an emulated chip needs a pty, which this system lacks")


@contextmanager
def running(command: Sequence[str], folder: Path) -> Iterator[Emulator]:
    import tty

    with ExitStack() as stack:
        try:
            uart, terminal = os.openpty()
        except OSError as error:
            raise InputError(f"cannot create a pty: {error.strerror}") from None
        stack.callback(os.close, terminal)  # holding it open lets hosts come and go
        with os.fdopen(uart, "wb") as chip_end:
            tty.setraw(terminal)
            process = subprocess.Popen(
                ["/bin/sh", "-c", _WHILE_WE_LIVE, "emulator", *command],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=chip_end,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for this process to act on
            )
        yield Emulator(terminal, stack.enter_context(process))
