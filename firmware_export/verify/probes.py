"""The samples on which a header is compared with Python."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ...controller import InputError, Knots, Policy, Table
from ...controller.policy import Axis
from ...sim import simulate
from ...sim.engine import UnnamedPlantError
from ...sim.task import task_of
from ..codegen import FLOATS_PER_COUNT, Floating, Sequences

USUAL_PROBES = 100_000
MAX_PROBES = 1_000_000
# As multiples of the probes asked for. Edges have the rest, each among many neighbours.
_CELL_SHARE = 20  # at most; a larger table is sampled
_WALK_SHARE = _EPISODE_SHARE = 0.3
_TRIES_PER_SLOT = 8  # they miss one hashed slot in 3000
_MAX_EPISODES = 100


def make_probes(policy: Policy, least: int = USUAL_PROBES) -> np.ndarray:
    """Rows of float32: 1 to reset first or else 0, then the signals. Always the same rows.

    Each sequence begins with a reset, and none goes on for more than a step after a limit.
    """
    if not 1 <= least <= MAX_PROBES:
        raise InputError(f"the number of probes must be from 1 to {MAX_PROBES:,}, not {least:,}")
    maker = _ProbeMaker(policy)
    batches = [
        *maker.extremes(),
        *maker.cells(_CELL_SHARE * least),
        *maker.walks(round(_WALK_SHARE * least)),
        *maker.episodes(round(_EPISODE_SHARE * least)),
        *maker.edges(round((1 - _WALK_SHARE - _EPISODE_SHARE) * least)),
    ]
    if (lacking := least - sum(prod(batch.shape[:2]) for batch in batches)) > 0:
        batches += maker.walks(lacking)
    rows = []
    for batch in batches:
        resets = np.zeros((*batch.shape[:2], 1), np.float32)
        resets[:, :1] = 1
        rows.append(np.concatenate([resets, batch], axis=2).reshape(-1, 1 + batch.shape[2]))
    return np.concatenate(rows).astype(np.float32)


class _ProbeMaker:
    """Each method yields arrays of sequences by steps by signals."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._interface = policy.interface
        self._floating = Floating(policy.interface)
        self._rng = np.random.default_rng(0)
        self._length = Sequences.length_for(policy.interface)

    def extremes(self) -> Iterator[np.ndarray]:
        """A good sample, one with an awkward value, and a good one to see whether it latched."""
        single = np.finfo(np.float32)
        for index, signal in enumerate(self._interface.signals):
            ends = np.array([*signal.range, *(signal.limits or ()), 0.0], np.float32)
            sizes = np.array([np.nan, np.inf, single.max, single.tiny, 0.0], np.float32)
            beyond = self._floating.lowest[index] - 1, self._floating.highest[index] + 1
            values = np.concatenate(
                [
                    ends,
                    [*map(signal.counts.value, beyond)],
                    *(np.nextafter(ends, way) for way in (single.min, single.max)),
                    sizes,
                    -sizes,
                ]
            )
            batch = self._floats(self._random_counts(len(values), 3))
            batch[:, 1, index] = values
            yield batch

    def edges(self, least: int) -> Iterator[np.ndarray]:
        """The counts on both sides of every edge and knot, as their outermost floats."""
        axes = [(table, axis) for table in self._policy.tables for axis in table.axes]
        once = 3 * FLOATS_PER_COUNT * self._length * sum(len(axis.points) for _, axis in axes)
        repeats = 1 + least // max(once, 1)
        for table, axis in axes:
            beside = np.add.outer(np.array(axis.points, np.int64), [-1, 0, 1]).ravel()
            targets = np.repeat(beside, FLOATS_PER_COUNT * repeats)
            cells = [self._rng.integers(other.size, size=len(targets)) for other in table.axes]
            counts = self._in_cells(table, cells).aim(axis.input, targets).counts
            yield self._floating.floats(counts, np.arange(len(targets))[:, None] % FLOATS_PER_COUNT)

    def cells(self, most_in_all: int) -> Iterator[np.ndarray]:
        fraction = max(most_in_all // (self._length * len(self._policy.tables)), 1)
        for table in self._policy.tables:
            shape = [axis.size for axis in table.axes]
            most = min(fraction, _TRIES_PER_SLOT * table.row_count)
            if prod(shape) <= most:
                cells = list(np.unravel_index(np.arange(prod(shape)), shape))
            else:
                cells = [self._rng.integers(size, size=most) for size in shape]
            yield self._floats(self._in_cells(table, cells).counts)

    def walks(self, least: int) -> Iterator[np.ndarray]:
        """Random walks at many speeds, for what builds up: sums, slews and the step count."""
        step_counts = [item.name for item in self._interface.inputs if item.kind == "step_count"]
        axes = [axis for table in self._policy.tables for axis in table.axes]
        counted = [point for axis in axes if axis.input in step_counts for point in axis.points]
        length = max([200, *counted]) + 2
        start = self._random_counts(max(-(-least // length), 4), 1)
        speeds = 2 ** self._rng.uniform(0, 13, start.shape)
        moves = self._rng.normal(size=(len(start), length, start.shape[2])) * speeds
        counts = start + moves.cumsum(axis=1).astype(np.int64)
        yield self._floats(np.clip(counts, self._floating.lowest, self._floating.highest))

    def episodes(self, most: int) -> Iterator[np.ndarray]:
        """What the policy sees in closed loop, if it carries a task that runs no code."""
        if not self._policy.origin.task_text:
            return
        try:
            task, steps = task_of(self._policy), 0
        except UnnamedPlantError:
            return
        for episode in range(_MAX_EPISODES if task.has_plant else 0):
            signals = simulate(self._policy, task, episode=episode).signals[: most - steps]
            yield signals[np.newaxis].astype(np.float32)
            steps += len(signals)
            if steps >= most:
                return

    def _random_counts(self, batch: int, length: int) -> np.ndarray:
        shape = batch, length, len(self._interface.signals)
        return self._rng.integers(self._floating.lowest, self._floating.highest + 1, shape)

    def _floats(self, counts: np.ndarray) -> np.ndarray:
        variants = self._rng.integers(FLOATS_PER_COUNT, size=counts.shape[:2])
        return self._floating.floats(counts, variants)

    def _in_cells(self, table: Table, cells: list[np.ndarray]) -> Sequences:
        sequences = Sequences(self._interface, self._floating, self._rng, len(cells[0]))
        # In the interface's order, an input is aimed after those that it is derived from.
        pairs = zip(table.axes, cells, strict=True)
        for axis, cell in sorted(pairs, key=lambda pair: self._interface.index(pair[0].input)):
            sequences.aim(axis.input, self._count_in(axis, cell))
        return sequences

    def _count_in(self, axis: Axis, cells: np.ndarray) -> np.ndarray:
        points = np.array(axis.points or [0], np.int64)
        if isinstance(axis, Knots):
            return points[cells]
        bounds = np.concatenate([points[:1] - 1, points, points[-1:] + 1])
        return (bounds[cells] + bounds[cells + 1]) // 2
