"""Real ptys, for a test to be the rig or the host."""

import os
import select
import threading
import time
import tty
from contextlib import contextmanager


class Wire:
    """The test holds this end, and rigloop opens `port`."""

    def __init__(self):
        self.end, self._far = os.openpty()
        tty.setraw(self._far)
        self.port = os.ttyname(self._far)
        self._unread = b""

    def write(self, data):
        os.write(self.end, data)

    def line(self, wait_s=30.0):
        """The next line, or None if none comes in time."""
        while b"\n" not in self._unread:
            if not select.select([self.end], [], [], wait_s)[0]:
                return None
            self._unread += os.read(self.end, 4096)
        line, self._unread = self._unread.split(b"\n", 1)
        return line

    def rest(self):
        return [*iter(lambda: self.line(0.05), None)]

    def greet(self, sample):
        """Repeat a sample until the host answers, since opening a port empties it."""
        for _ in range(120):
            self.write(sample)
            if (answer := self.line(0.5)) is not None:
                return answer
        raise AssertionError("the host never answered")

    def unplug(self):
        os.close(self.end)
        self.end = None

    def close(self):
        for end in filter(None, (self.end, self._far)):
            os.close(end)

    @contextmanager
    def streaming(self, sample, period_s):
        done = threading.Event()

        def stream():
            due_s = time.monotonic()
            while not done.wait(max(due_s - time.monotonic(), 0)):
                self.write(sample)
                due_s += period_s

        thread = threading.Thread(target=stream)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
