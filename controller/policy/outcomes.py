"""What comes of running episodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..jit import Floats, FloatTable, Ints
from .agent import Status


class Settling(NamedTuple):
    """How each episode settled, by its true signals. See `design.requirements`."""

    cost: Floats  # to tune by: a sensor's offset would reward a loop for believing it
    steady_error: Floats  # in the cost's scale
    chatter: Floats  # of the commands' spans
    ringing: Floats  # above 1, it rings
    excursion: Floats  # the largest of any signal, from the middle of its limits: 1 is at one

    @property
    def rings(self) -> NDArray[np.bool_]:
        return self.ringing > 1


@dataclass(frozen=True)
class Outcomes:
    """One entry for each episode."""

    steps: Ints
    failed: NDArray[np.bool_]
    cost: Floats  # in the task's convention: the mean, RMS or sum of its steps' costs
    settled_cost: Floats  # the highest cost of a step near the end, or at the failure
    travel: np.ndarray  # how far the command moved, per second; a column for each of several
    reversals: Ints  # of direction, in signals with categories: a gearbox's hunting
    tallies: Mapping[str, Floats]  # what the plant counts, such as a radar's pulses
    settling: Settling | None = None  # only in a test of a drive

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls) if field.name not in ("tallies", "settling")]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        tallies = {
            name: np.concatenate([part.tallies[name] for part in parts])
            for name in parts[0].tallies
        }
        measured = [part.settling for part in parts if part.settling]
        settling = Settling(*np.hstack(measured)) if len(measured) == len(parts) else None
        return cls(**arrays, tallies=tallies, settling=settling)

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def failures(self) -> int:
        return int(self.failed.sum())

    @property
    def mean_travels(self) -> Floats:
        """Of each command."""
        return as_rows(self.travel).mean(axis=0)

    @property
    def mean_tallies(self) -> dict[str, float]:
        return {name: float(counts.mean()) for name, counts in self.tallies.items()}


@dataclass(frozen=True)
class Trace:
    """One episode: each sample, what answered it, and the cost of that step."""

    signals: FloatTable  # and then the references
    commands: np.ndarray  # with a column for each, if there are several
    costs: Floats
    failed: bool

    @classmethod
    def of(cls, signals: FloatTable, rows: FloatTable, costs: Floats, failed: bool = False) -> Self:
        """From commands with a column for each, however many."""
        commands = rows[:, 0] if rows.shape[1] == 1 else rows
        return cls(signals.copy(), commands.copy(), costs.copy(), failed)

    @property
    def command_rows(self) -> FloatTable:
        return as_rows(self.commands)

    def samples(self) -> Iterator[tuple[Status, Floats, float, float | None]]:
        """As an agent would observe them: status, signals and cost. Then the command that
        answered, except for the last, whose result is not known."""
        for index, signals in enumerate(self.signals):
            if index == 0:
                yield Status.FIRST, signals, 0.0, self.commands[0]
            elif index < len(self.signals) - 1:
                yield Status.RUNNING, signals, self.costs[index - 1], self.commands[index]
            else:
                yield Status.OUT_OF_TIME, signals, self.costs[index - 1], None


def as_rows(commands: ArrayLike) -> FloatTable:
    """With a column for each command, even if there is one."""
    values = np.asarray(commands, float)
    return values[:, np.newaxis] if values.ndim == 1 else values
