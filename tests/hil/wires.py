"""Real ptys, for a test to be the rig or the host."""

import os
import select
import socket
import threading
import time
import tty
from contextlib import contextmanager, suppress


class Wire:
    """The test holds this end, and rigloop opens `port`."""

    def __init__(self):
        self.end, self._far = os.openpty()
        tty.setraw(self._far)
        self.port = os.ttyname(self._far)
        self.unread = b""

    def write(self, data):
        os.write(self.end, data)

    def line(self, wait_s=30.0):
        """The next line, or None if none comes in time."""
        while b"\n" not in self.unread:
            if not select.select([self.end], [], [], wait_s)[0]:
                return None
            self.unread += os.read(self.end, 4096)
        line, self.unread = self.unread.split(b"\n", 1)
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

    def hold_until_live(self, sample, safe=b"0"):
        """Returns the first answer that is not the safe value."""
        answer = self.greet(sample)
        for _ in range(200):
            if answer != safe:
                return answer
            self.write(sample)
            answer = self.line()
        raise AssertionError("the host never went live")

    def read(self, wait_s):
        """Whatever comes first; nothing if the time passes."""
        ready = self.end is not None and select.select([self.end], [], [], wait_s)[0]
        return os.read(self.end, 2**16) if ready else b""

    def jam(self, filler):
        """Fill the queue towards this end, as rigloop would if the rig stopped reading."""
        os.set_blocking(self._far, False)
        for size in (512, 512, 1, 1):
            time.sleep(0.02)  # the kernel moves some on to its next buffer
            with suppress(BlockingIOError):
                while True:
                    os.write(self._far, filler * size)

    def unplug(self):
        os.close(self.end)
        self.end = None

    def close(self):
        for end in filter(None, (self.end, self._far)):
            os.close(end)

    def streaming(self, sample, period_s):
        return repeating(lambda: self.write(sample), period_s)


@contextmanager
def repeating(action, period_s):
    done = threading.Event()

    def repeat():
        due_s = time.monotonic()
        while not done.wait(max(due_s - time.monotonic(), 0)):
            action()
            due_s += period_s

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class SocketWire:
    """The same over loopback, for pyserial's socket:// URL."""

    def __init__(self):
        self._server = socket.socket()
        self._server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        self._server.bind(("127.0.0.1", 0))
        self._server.listen()
        self._server.settimeout(30)
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._peer = None

    @property
    def peer(self):
        if self._peer is None:
            self._peer = self._server.accept()[0]
            self._peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return self._peer

    def write(self, data):
        with suppress(OSError):
            self.peer.sendall(data)

    def read(self, wait_s):
        with suppress(OSError, ValueError):
            if select.select([self.peer], [], [], wait_s)[0]:
                return self.peer.recv(2**16)
        return b""

    def jam(self, filler):
        """Its buffers are so small that a few hundred unread commands fill them."""

    def unplug(self):
        self.peer.close()

    def close(self):
        for end in filter(None, (self._peer, self._server)):
            end.close()
