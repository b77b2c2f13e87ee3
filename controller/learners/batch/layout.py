"""Tables whose cells are narrow where experience is dense, over a few inputs each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...interface import TOP_COUNT
from ...jit import FloatTable, IntTable
from ...policy import Edges, Table
from .kernels import InputIndex

TableEdges = dict[int, tuple[int, ...]]  # by input

MARKS = 257  # along each input, evenly in its blend of quantiles and distance
_QUANTILE_FRACTION = 0.7  # of that blend
_OUTLIER_FRACTION = 0.001
_MOST_INPUTS = 4  # of one table
_MOST_CELLS = 24
_COARSE_EVERY, _COARSENING = 4, 3  # such tables carry values into what has not been visited


class Shape(NamedTuple):
    inputs: list[int]
    cells: int  # along each, and one more for the shift
    shifts: np.ndarray

    @property
    def rows(self) -> int:
        return (self.cells + 1) ** len(self.inputs)


def shapes_for(inputs: int, tables: int, most_rows: int) -> list[Shape]:
    """With many inputs, each table takes those that have been together least."""
    rng, together = np.random.default_rng(0), np.zeros((inputs, inputs))
    taken = min(inputs, _MOST_INPUTS)
    cells = min(int(most_rows ** (1 / taken) + 1e-9) - 1, _MOST_CELLS)
    # Multiples of these are spread evenly, and differently for each axis.
    strides, shapes = np.sqrt([2, 3, 5, 7][:taken]), []
    for table in range(1, tables + 1):
        chosen: list[int] = []
        for _ in range(taken):
            used = together[chosen].sum(axis=0) + together.diagonal() / 2 + 0.4 * rng.random(inputs)
            used[chosen] = np.inf
            chosen.append(int(used.argmin()))
        together[np.ix_(chosen, chosen)] += 1
        size = cells if table % _COARSE_EVERY else min(max(cells // _COARSENING, 2), cells)
        shapes.append(Shape(sorted(chosen), size, (table * strides + 0.5) % 1))
    return shapes


def marks_of(counts: IntTable) -> FloatTable:
    """For each input, which is a column of `counts`."""
    marks = []
    for column in np.sort(counts, axis=0).T:
        low, high = np.quantile(column, [_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION])
        distance = np.clip((column - low) / max(high - low, 1), 0, 1)
        blend = (
            _QUANTILE_FRACTION * np.linspace(0, 1, len(column))
            + (1 - _QUANTILE_FRACTION) * distance
        )
        marks.append(np.interp(np.linspace(0, 1, MARKS), blend, column))
    return np.array(marks)


def edges_at(shapes: Sequence[Shape], marks: FloatTable) -> list[TableEdges]:
    even = np.linspace(0, 1, MARKS)

    def axis(index: int, cells: int, shift: float) -> tuple[int, ...]:
        points = np.interp((np.arange(cells) + shift) / cells, even, marks[index]).tolist()
        # An input that is mostly at its lowest, such as a switch, is still told from the rest.
        lowest = max(int(marks[index, 0] + 1), -TOP_COUNT)
        return tuple(sorted({min(max(math.ceil(point), lowest), TOP_COUNT) for point in points}))

    return [
        {index: axis(index, cells, by) for index, by in zip(inputs, shifts.tolist(), strict=True)}
        for inputs, cells, shifts in shapes
    ]


def tables_of(edges: Sequence[TableEdges], names: Sequence[str]) -> list[Table]:
    return [
        Table.zeros([Edges(input=names[index], points=points) for index, points in table.items()])
        for table in edges
    ]


def indexes_of(edges: Sequence[TableEdges], sources: Sequence[int]) -> list[InputIndex]:
    """They give the rows of `tables_of`, numbered through all the tables."""
    merged = [
        np.array(sorted({point for table in edges for point in table.get(index, ())}), np.int16)
        for index in range(len(sources))
    ]
    offsets = [np.zeros((len(points) + 1, len(edges)), np.int32) for points in merged]
    first_row = 0
    for number, table in enumerate(edges):
        stride = 1
        for index, points in reversed(table.items()):
            offsets[index][1:, number] = stride * np.searchsorted(points, merged[index], "right")
            stride *= len(points) + 1
        offsets[0][:, number] += first_row
        first_row += stride
    return [
        InputIndex(source=source, edges=points, offsets=added)
        for source, points, added in zip(sources, merged, offsets, strict=True)
    ]
