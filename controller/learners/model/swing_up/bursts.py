"""The first commands for a machine of which nothing is known: short bursts that grow."""

from collections.abc import Sequence

import numpy as np

from ....interface import TOP_COUNT
from ....policy import Edges, Policy, Table
from ....policy.blocks import Lookup, StepCount
from ..method import Experiment
from .coordinates import Coordinates
from .diagram import Diagram

_PATTERN = 1, -1, -1, 1  # leaves a free mass still, and where it was
_QUARTER_S, _FEWEST_STEPS = 0.15, 3
_FIRST, _GROWTH = 0.08, 3.5  # of the reach
_SWING = 1.0  # rad
# Of each signal's room, for each burst after the first. A current, say, needs most of it.
_ROOMS = 0.3, 0.3, 0.4, 0.5, 0.6, 0.6, 0.6
_LONGEST = 8  # times the first


def next_burst(
    candidates: Sequence[Coordinates], recordings: Sequence[np.ndarray]
) -> Experiment | None:
    """It grows up to the reach, and then lasts longer. None after that."""
    interface, reach = candidates[0].interface, candidates[0].reach
    shortest = max(round(_QUARTER_S / interface.period_s), _FEWEST_STEPS)
    size, quarter = _FIRST, shortest
    for rows, fraction in zip(recordings, _ROOMS, strict=False):
        used = max(min(_used(item, rows, fraction) for item in candidates), 1 / _GROWTH)
        quarter *= 2 if size >= 1 and used < 0.5 else 1
        size = min(size / used, 1.0)
    if quarter > _LONGEST * shortest or len(recordings) > len(_ROOMS):
        return None
    command, counter = interface.command, Diagram(interface)["steps"]
    wanted = command.safe + size * reach * np.array([*_PATTERN, 0])
    counts = np.rint(wanted / command.counts.step + command.half_gap_counts)
    edges = tuple(min(quarter, TOP_COUNT // 4) * np.arange(1, len(_PATTERN) + 1))
    values = counts.clip(-TOP_COUNT, TOP_COUNT)[:, np.newaxis]
    table = Table(axes=(Edges(input=counter, points=tuple(map(int, edges))),), values=values)
    blocks = StepCount(name=counter), Lookup(name=command.name, tables=(table,))
    return Experiment(Policy(interface, blocks=blocks), len(_PATTERN) * quarter + shortest // 2)


def _used(coordinates: Coordinates, rows: np.ndarray, fraction: float) -> float:
    """The most that any signal moved, over what a burst should move it."""
    offsets = coordinates.offsets(rows)
    moved = np.abs(offsets - offsets[:, :1]).max(axis=1) / (fraction * coordinates.rooms)
    return max([*moved, np.ptp(coordinates.angles(rows)) / _SWING])
