"""A process that does slow work for a loop. A thread would hold Python's lock, and so the loop."""

import os
import subprocess
import sys
from contextlib import suppress
from typing import Any


class SideProcess:
    """Python with these arguments, reading a pipe. It should end when the pipe does.

    It has a session of its own, so that Ctrl-C and a hang-up leave it to finish.
    """

    def __init__(self, *arguments: str, stdout: Any = subprocess.DEVNULL) -> None:
        self._process = subprocess.Popen(
            [sys.executable, *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=stdout,
            start_new_session=True,
        )
        assert self._process.stdin is not None
        self._pipe = self._process.stdin.fileno()
        with suppress(AttributeError):  # Windows has it from Python 3.12
            os.set_blocking(self._pipe, False)

    def offer(self, data: bytes | bytearray) -> int | None:
        """How many bytes it took, without waiting; None if it has ended."""
        try:
            return os.write(self._pipe, data)
        except BlockingIOError:
            return 0
        except OSError:
            return None

    def finish(self, rest: bytes, wait_s: float) -> int | None:
        """Its exit status; None if it was stuck and had to be killed."""
        try:
            self._process.communicate(rest, wait_s)
        except subprocess.TimeoutExpired:
            self._process.kill()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1.0)
            assert self._process.stdin is not None
            self._process.stdin.close()
            return None
        return self._process.returncode
