"""The learner's hold on the process at the wire: it gives orders, and collects their samples."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...controller import InputError
from ...controller.policy import Agent
from ..runtime import RunReport
from .messages import Order, Setup, Tick

# Until its session hears Ctrl-C, it is this process that stops it.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    f"from {__package__}.realtime_process import main; main(sys.argv[1])"
)


class RemoteRig:
    """The link opens with the first episode. `on_tick` gets every sample, and may `stop` it."""

    def __init__(self, setup: Setup, on_tick: Callable[[Tick], None]) -> None:
        self.newest: Tick | None = None
        self.report: RunReport | None = None
        self.is_over = False
        self._on_tick = on_tick
        self._scratch = TemporaryDirectory(prefix="rigloop-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        self._orders = 0
        self._setup = setup
        self._process: subprocess.Popen[bytes] | None = None
        self._is_stopping = False

    def expect(self, agents: Sequence[Agent]) -> None:
        """Agents of these kinds are compiled before the link opens."""
        self._setup = replace(self._setup, dry_runs=[self._order(agent, 0) for agent in agents])

    def episode(self, agent: Agent, steps: int) -> Iterator[Tick]:
        """The samples from when `agent` takes over: one more than `steps`, unless the rig falls or
        the run ends. Raises InputError if the link cannot be opened."""
        order, count = self._order(agent, steps), 0
        self._say({"order": order})
        while count <= steps and (tick := self._next_tick()):
            if tick.order == order.number:
                if not count:
                    with suppress(OSError):
                        Path(order.memory_file).unlink()
                count += 1
                yield tick
            if count and not tick.is_live:
                return

    def press_key(self) -> None:
        self._say({"key": self.newest.number if self.newest else 0})

    def stop(self) -> None:
        """Have the rig made safe, without waiting for that. A signal handler may call it."""
        self._is_stopping = True
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        self._on_tick = lambda _: None
        with self._scratch:
            while self._next_tick():
                pass

    def _order(self, agent: Agent, steps: int) -> Order:
        self._orders += 1
        return Order.of(agent, self._orders, steps, self._folder)

    def _say(self, message: object) -> None:
        if self._process is None and not self._is_stopping:
            setup_file = self._folder / "setup"
            setup_file.write_bytes(pickle.dumps(self._setup))
            command = [sys.executable, "-P", "-c", _START, str(setup_file)]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self._process and self._process.stdin:
            with suppress(OSError, ValueError):  # it has ended, or has been told to
                os.write(self._process.stdin.fileno(), json.dumps(message).encode() + b"\n")
        if self._is_stopping:
            self.stop()

    def _next_tick(self) -> Tick | None:
        if self.is_over or not (self._process and self._process.stdout):
            self.is_over = True
            return None
        try:
            message = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            message = None
        if isinstance(message, Tick):
            self.newest = message
            self._on_tick(message)
            return message
        self.is_over = True
        self.stop()
        self._process.stdout.close()
        self._process.wait()
        if isinstance(message, InputError):
            raise message
        self.report = message
        return None
