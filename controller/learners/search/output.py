"""How the sums that the search tunes become a command."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ...command import Command
from ...errors import InputError
from ...scales import TOP_COUNT
from ...tables import Curve, Head

_LARGEST_VALUE = 16  # of one table, where 1 is a plausible size
_UNIT = TOP_COUNT // _LARGEST_VALUE
_CURVE_SEGMENTS = 16
_CURVE_LENGTH = 2  # the sum at which a curve reaches its top
_LEVEL_OFFSET = 0.5


@dataclass(frozen=True)
class Output:
    """With every weight at 0, a command is in the middle of its range, or a switch on the edge."""

    head: Head
    columns: np.ndarray  # what a unit of each sum adds to each column of a table
    neutral: float = 0.0
    spare_weights: int = 0  # one for each choice, so that switches can exclude each other

    def offsets(self, spare: np.ndarray) -> np.ndarray:
        """What the first table adds to each column, for each row of spare weights."""
        if self.spare_weights:
            return _LEVEL_OFFSET * _UNIT * spare
        return np.full((len(spare), 1), self.neutral)


def output_for(command: Command, switches: bool, curve: tuple[float, float] | None) -> Output:
    if switches and curve:
        raise InputError("give switches or a curve, but not both")
    if switches:
        return _switches(command)
    if curve:
        return Output(Head(curve=_geometric(command, *curve)), np.array([[_UNIT]]))
    counts = command.counts
    half_range = (counts.highest - counts.lowest) / 2
    gain = ceil(_LARGEST_VALUE * half_range / TOP_COUNT)
    middle = counts.lowest + half_range + command.half_gap_counts
    return Output(Head(gain=gain), np.array([[half_range / gain]]), middle / gain)


def _switches(command: Command) -> Output:
    """A sum for each bit of the levels. A level scores the sums of its bits."""
    levels = command.levels or ()
    if not levels or len(levels) > 255 or any(level < 0 or level % 1 for level in levels):
        raise InputError("switches need a command with up to 255 whole levels from 0 up")
    bits = np.array(levels, np.int64) >> np.arange(int(levels[-1]).bit_length())[:, np.newaxis] & 1
    bits = bits[np.ptp(bits, axis=1) > 0]
    head = Head(choices=tuple(map(command.exact_count, levels)))
    return Output(head, _UNIT * (bits - bits.mean(axis=1, keepdims=True)), 0.0, len(levels))


def _geometric(command: Command, first: float, last: float) -> Curve:
    """The lowest command up to a sum of 0; then a jump to `first`, and even factors to `last`."""
    if not (first > 0 and command.span[0] <= first and last <= command.span[1]):
        raise InputError("curve must lie above 0, and within the command's span")
    points = np.linspace(1, _CURVE_LENGTH * _UNIT, _CURVE_SEGMENTS + 1).round().astype(int)
    values = map(command.counts.nearest, np.geomspace(first, last, len(points)).tolist())
    return Curve(points=(0, *points.tolist()), values=(command.counts.lowest, *values))
