"""A task's plant behind an emulated rig's two functions: its sensors and its motor."""

import math
import os
import struct
import threading
from collections import deque
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...controller import InputError
from ...controller.jit import Bytes, Floats
from ...controller.policy import NO_MEMORY, Agent, Status
from ...hil.plant_server import keep_the_machine, with_watched_signals
from ...sim import Task
from ...sim.engine import compile_sides

_CALL = struct.Struct("<II")  # which function, and the chip's microseconds
_READ_SENSORS = 0  # or else it drives the motors, and their commands follow
_FALLEN_S = 1.0  # how long it lies at a limit before it is put back
_PATIENCE_S = 5.0  # the safe value may be just what a policy wants
_FEWEST_PERIODS = 10
_KEPT_DRIVES = 10_000


class Drive(NamedTuple):
    time_s: float  # on the chip's clock, which wraps after 71 minutes
    commands: tuple[float, ...]


class _SwitchedOffError(Exception):
    pass


class Machine:
    """The plant steps once for each reading, under the latest commands.

    It is held at its start, as a hand holds a pole, until a motor first leaves its safe value.
    After a fall, the same machine is held at a new start.
    """

    def __init__(self, task: Task, seed: int, folder: Path) -> None:
        self.drives: deque[Drive] = deque(maxlen=_KEPT_DRIVES)  # the newest calls to the motor
        self.motors = self._safe = tuple(float(np.float32(c.safe)) for c in task.interface.commands)
        self.signals: tuple[float, ...] = ()
        self.falls = 0
        self.fault = ""  # why the plant has stopped, if it has
        self._task = with_watched_signals(task)
        self._simulator = self._task.simulator(seed, duration_s=math.inf)
        compile_sides(self._simulator.plant.reset, self._simulator.plant.step, interpreted=True)
        self._fallen_periods, self._patient_periods = (
            max(round(span_s / task.interface.period_s), _FEWEST_PERIODS)
            for span_s in (_FALLEN_S, _PATIENCE_S)
        )
        self._is_held = True
        self._answers = 0  # periods in a row in which the motor was driven
        # Each pipe is held open both ways, or opening it would wait for the chip.
        self._to_chip, self._held_open = (_pipe(folder / end) for end in ("to_bench", "from_bench"))
        self._from_chip = (folder / "from_bench").open("rb")
        self._thread = threading.Thread(target=self._play, daemon=True)
        self._thread.start()

    @property
    def motor(self) -> float:
        """The only one. Raises InputError if there are several."""
        if len(self.motors) != 1:
            raise InputError(f"there are {len(self.motors)} motors; use `motors`")
        return next(iter(self.motors))

    def close(self) -> None:
        """Once the chip has stopped."""
        os.close(self._held_open)
        self._thread.join()
        self._from_chip.close()
        os.close(self._to_chip)

    def _play(self) -> None:
        agent = Agent(self._observe, self._act, NO_MEMORY)
        try:
            self._await_reading()
            for episode in count():
                if self._simulator.run(agent, 1, episode).failures:
                    self.falls += 1
                    for _ in range(self._fallen_periods):
                        self._be_read()
                    self._is_held, self._answers = True, 0
                    keep_the_machine(self._task, self._simulator)
        except _SwitchedOffError:
            pass
        except Exception as error:  # a plant may be a user's own code
            self.fault = f"the plant failed: {error}"

    def _observe(self, memory: Bytes, signals: Floats, cost: float, status: int) -> None:
        self.signals = tuple(signals[: len(self._task.interface.signals)].tolist())
        self._is_held &= status == Status.FIRST

    def _act(self, memory: Bytes, commands: Floats) -> None:
        self._be_read()
        while self._is_held and self.motors == self._safe and self._answers < self._patient_periods:
            self._be_read()
        commands[:] = self.motors

    def _be_read(self) -> None:
        with np.errstate(over="ignore"):
            os.write(self._to_chip, np.array(self.signals, "<f4").tobytes())
        self._answers = self._answers + 1 if self._await_reading() else 0

    def _await_reading(self) -> bool:
        """Whether the motor was driven meanwhile."""
        was_driven = False
        while True:
            function, time_us = _CALL.unpack(self._read(_CALL.size))
            if function == _READ_SENSORS:
                return was_driven
            commands = np.frombuffer(self._read(4 * len(self._safe)), "<f4")
            self.motors, was_driven = tuple(commands.tolist()), True
            self.drives.append(Drive(time_us / 1e6, self.motors))

    def _read(self, size: int) -> bytes:
        if len(data := self._from_chip.read(size)) < size:
            raise _SwitchedOffError
        return data


def _pipe(path: Path) -> int:
    os.mkfifo(path)
    return os.open(path, os.O_RDWR)
