"""The frozen integer policy, and its file."""

import hashlib
import json
from collections.abc import Sequence
from typing import IO, Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from ..interface import Interface, Machine
from ..jit import Bytes, Floats, compiled, kernel
from ..support import (
    Flag,
    InputError,
    Items,
    Model,
    StrPath,
    Whole,
    load_toml,
    pack,
    unpack,
    write_atomically,
)
from .program import Program, assemble, reset, step
from .tables import Head, Table, check_size

FORMAT_VERSION = 2
MAX_TABLES = 256
_MAX_UNPACKED_BYTES = 2**26  # the largest tables, their visited rows and manifest take 56 MiB
_MAX_VALUE = 2**30  # leaves room in 32 bits to add the last command


class Origin(Model):
    """Where a policy came from. It has no part in the decisions."""

    task_name: str = ""
    task_text: str = ""
    learner: str = ""
    seed: Whole = 0
    on_a_rig: Flag | None = None  # True if it was learned on one
    machine: Machine | None = None  # since a policy file runs no plant's code


class History(NamedTuple):
    """What training saw. Either part is empty where it is not known."""

    # Rows of the episodes, failures and steps so far, and the mean cost of the latest episodes.
    curve: np.ndarray = np.empty((0, 4))
    visited: np.ndarray = np.empty(0, bool)  # for each row of each table in turn


class _Contents(Model):
    interface: Interface
    tables: Annotated[Items[Table], Field(min_length=1, max_length=MAX_TABLES)]
    head: Head
    origin: Origin


class Policy:
    """Integer tables that decide the same here and in C.

    A policy holds the state of one controller, and starts as if just reset. `copy.copy` makes
    another. Raises InputError if its parts do not fit together.
    """

    def __init__(
        self,
        interface: Interface,
        tables: Sequence[Table],
        head: Head | None = None,
        origin: Origin | None = None,
        history: History | None = None,
    ) -> None:
        self.interface = interface
        self.tables = tuple(tables)
        self.head = head or Head()
        self.origin = origin or Origin()
        self.history = history or History()
        self._check()
        self._program: Program | None = None  # most policies are only passed on, and never step
        self._signal_count = len(interface.signals)
        self._signals = np.zeros(self._signal_count)

    def step(self, signals: Sequence[float] | np.ndarray) -> float:
        """The command for one sample, given in the task's order and units."""
        if len(signals) != self._signal_count:
            names = ", ".join(signal.name for signal in self.interface.signals)
            raise InputError(f"expected a value for each of {names}, not {len(signals)} values")
        self._signals[...] = signals
        return _step((self._program or self._begun()).memory, self._signals)

    def reset(self) -> None:
        """Forget the past and release the latch. It also compiles, so that no step has to."""
        compiled(_step)
        reset(self._program or self._begun())

    @property
    def latched(self) -> bool:
        """Whether a signal has left its limits since `reset`. If so, commands are safe."""
        return self._program is not None and not self._program.running

    @property
    def fingerprint(self) -> str:
        """Changes with anything that can change a decision."""
        manifest = self._manifest()
        del manifest["origin"], manifest["interface"]["command"]["safe_is_a_guess"]
        digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
        for table in self.tables:
            digest.update(table.values.astype("<i2").tobytes())
        return digest.hexdigest()[:16]

    @property
    def row_count(self) -> int:
        return sum(table.row_count for table in self.tables)

    def with_record(self, origin: Origin | None = None, history: History | None = None) -> Self:
        """The same decisions, with another origin or history."""
        origin, history = origin or self.origin, history or self.history
        return type(self)(self.interface, self.tables, self.head, origin, history)

    def program(self) -> Program:
        """A fresh copy for kernels to run."""
        return assemble(self.interface, self.tables, self.head)

    def save(self, path: StrPath) -> None:
        """Write the policy file, whole or not at all."""
        write_atomically(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        arrays = {f"table{number}": table.values for number, table in enumerate(self.tables)}
        arrays |= {name: array for name, array in self.history._asdict().items() if array.size}
        return pack("policy", FORMAT_VERSION, self._manifest(), arrays)

    @classmethod
    def load(cls, path: StrPath | IO[bytes]) -> Self:
        """Read a policy file. It runs no code. Raises InputError."""
        manifest, arrays = unpack(path, "policy", FORMAT_VERSION, _MAX_UNPACKED_BYTES)
        history = History(**{name: arrays[name] for name in History._fields if name in arrays})
        try:
            for number, table in enumerate(manifest["tables"]):
                table["values"] = arrays[f"table{number}"]
            _upgrade(manifest)
            parts = _Contents.parse(manifest)
            return cls(parts.interface, parts.tables, parts.head, parts.origin, history)
        except (KeyError, TypeError, AttributeError):
            raise InputError(f"{path} is damaged: a part is missing") from None
        except InputError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.interface, self.tables, self.head, self.origin, self.history)

    def _begun(self) -> Program:
        self._program = self.program()
        return self._program

    def _manifest(self) -> dict[str, Any]:
        parts = _Contents(
            interface=self.interface, tables=self.tables, head=self.head, origin=self.origin
        )
        return parts.model_dump(mode="json", exclude_none=True)

    def _check(self) -> None:
        if not 1 <= len(self.tables) <= MAX_TABLES:
            raise InputError(f"a policy has 1 to {MAX_TABLES} tables, not {len(self.tables)}")
        check_size(sum(table.values.size for table in self.tables))
        for axis in (axis for table in self.tables for axis in table.axes):
            self.interface.index(axis.input)
        if any(table.columns != self.head.columns for table in self.tables):
            raise InputError(f"the head needs tables of {self.head.columns} column(s)")
        largest_sum = sum(int(np.abs(table.values).max()) for table in self.tables)
        if largest_sum * self.head.gain > _MAX_VALUE:
            raise InputError("the tables' sum times the head's gain does not fit 32 bits")
        curve, visited = self.history
        if curve.shape[1:] != (4,) or visited.shape not in ((0,), (self.row_count,)):
            raise InputError("its history does not fit its tables")
        if self.head.increment and self.interface.command.levels:
            raise InputError("increments need a command with a range, not levels")


def _upgrade(manifest: dict[str, Any]) -> None:
    """In version 1, only the text of a Gymnasium task showed that its safe value was a guess."""
    command = manifest["interface"]["command"]
    if "safe_is_a_guess" not in command:
        match load_toml(manifest["origin"].get("task_text", "")):
            case {"command": {"safe": _}}:
                pass
            case {"plant": {"model": "gym"}}:
                command["safe_is_a_guess"] = True


@kernel
def _step(memory: Bytes, signals: Floats) -> float:
    # Bytes cross from Python three times as fast as a struct does.
    return step(Program.at(memory), signals)
