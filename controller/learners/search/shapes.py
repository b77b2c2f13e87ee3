"""One command's tables, as sums of smooth shapes with one weight each.

Weights are scaled so that 1 is a plausible size for each: most of the first guess lies in
straight lines, and bends come cheaper later.
"""

from collections.abc import Mapping
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np
import scipy

from ...interface import TOP_COUNT, Command, Interface
from ...jit import IntTable
from ...policy import (
    MAX_KNOT_AXES,
    Axis,
    Knots,
    Policy,
    Table,
    read_at,
    tables_holding,
)
from ...policy.blocks import Lookup
from ...support import InputError
from .._grid import Division, axis_for, categories_of
from .output import LARGEST_SUM, UNIT, Output
from .settings import SearchSettings

MAX_WEIGHTS = 1000
_USUAL_SEGMENTS = 8
_FIT_TOLERANCE = 0.02  # the error in a sum that is worth a weight of 1
_LOGIT, _PRIOR = 10, 1e-4  # for a sum of 1; the loss that is worth a squared weight of 2
# In half ranges of the command, for an input's half span:
_SLOPE = 2.0
_BEND = 0.5
_OFFSET = 0.3
_CATEGORY_OFFSET = 0.1
# Free shapes: about the middle of the knots, and each knot may also move by itself.
_FREE_OFFSET = _FREE_SLOPE = 0.7
_FREE_KNOT = 0.5
_BACKSTOP_FACTORS = 30, 100  # of the last knot


class _Backstop(NamedTuple):
    """Two more knots. A table is flat up to the first, and outweighs all others at the second."""

    knots: Knots
    is_raised: np.ndarray  # for each sum

    def extend(self, sums: np.ndarray) -> np.ndarray:
        last = sums[..., -1:]
        return np.dstack([sums, last, last + 2 * LARGEST_SUM * self.is_raised[:, np.newaxis]])


class Shapes:
    def __init__(
        self,
        interface: Interface,
        command: Command,
        settings: SearchSettings,
        signs: Mapping[str, int],
        output: Output,
    ) -> None:
        """A table for each group of inputs. `signs` are the mirror's, if there is one."""
        self._interface, self._output, self._is_free = interface, output, settings.shapes == "free"
        self.command, self._settings = command, settings
        grid = settings.divisions(interface)
        groups = settings.tables or [[name] for name in grid]
        if max(map(len, groups)) > MAX_KNOT_AXES:
            raise InputError(f"a table has at most {MAX_KNOT_AXES} inputs")
        axes = [[self._axis(name, grid[name]) for name in group] for group in groups]
        rows = sum(prod(axis.size for axis in group) for group in axes)
        if (in_all := rows * len(interface.commands)) > MAX_WEIGHTS:
            raise InputError(f"its tables have {in_all:,} values, and the limit is {MAX_WEIGHTS}")
        self._tables = [Table.zeros(group, output.head.columns) for group in axes]
        self._ends = np.cumsum([table.row_count for table in self._tables])

        self._backstops = [self._backstop_of(table) for table in self._tables]
        blocks = [self._shapes_of(table, signs) for table in self._tables]
        self._shapes = np.hstack(
            [
                np.pad(block, ((end - len(block), rows - end), (0, 0)))
                for block, end in zip(blocks, self._ends, strict=True)
            ]
        )

    @property
    def weight_count(self) -> int:
        return self._shapes.shape[1] * len(self._output.columns) + self._output.spare_weights

    def values(self, weights: np.ndarray) -> list[np.ndarray]:
        """Of each table, flat, for each row of `weights`."""
        output = self._output
        shaped, spare = np.split(weights, [self.weight_count - output.spare_weights], axis=1)
        sums = shaped.reshape(len(weights), len(output.columns), -1) @ self._shapes.T
        parts = map(self._constrained, self._tables, np.split(sums, self._ends[:-1], axis=2))
        parts = [
            part if backstop is None else backstop.extend(part)
            for part, backstop in zip(parts, self._backstops, strict=True)
        ]
        ends = np.cumsum([part.shape[2] for part in parts])
        values = np.concatenate(parts, axis=2).transpose(0, 2, 1) @ output.columns
        values[:, : ends[0]] += output.offsets(spare)[:, np.newaxis]
        tables = np.split(output.counts(values), ends[:-1], axis=1)
        return [table.reshape(len(weights), -1) for table in tables]

    def block(self, weights: np.ndarray) -> Lookup:
        layouts = (
            Table.zeros([backstop.knots], table.columns) if backstop else table
            for table, backstop in zip(self._tables, self._backstops, strict=True)
        )
        tables = map(Table.holding, layouts, self.values(weights[np.newaxis]))
        return Lookup(name=self.command.name, tables=(*tables,), head=self._output.head)

    def fitted(self, counts: IntTable, commands: np.ndarray) -> np.ndarray:
        """The weights that come nearest to these commands, which are in counts too."""

        def effect(shape: np.ndarray) -> np.ndarray:
            rows = np.rint(UNIT * shape[:, np.newaxis]).clip(-TOP_COUNT, TOP_COUNT)
            tables = (*tables_holding(self._tables, rows),)
            blocks = [Lookup(name=name, tables=tables) for name in self._interface.command_names]
            step = self._interface.commands[0].counts.step
            return read_at(Policy(self._interface, blocks=blocks), counts)[0] / (UNIT * step)

        effects = np.array([effect(shape) for shape in self._shapes.T])
        sums = self._output.sums_for(commands)
        if self._is_free and np.isin(sums.round(2), (-1, 1)).all():
            rises = self._rises()
            weights = np.column_stack([_separating(effects, signs, rises) for signs in sums.T])
        else:
            ridge = len(commands) * _FIT_TOLERANCE**2 * np.eye(len(effects))
            weights = np.linalg.solve(effects @ effects.T + ridge, effects @ sums)
        return np.concatenate([weights.T.ravel(), np.zeros(self._output.spare_weights)])

    def _rises(self) -> np.ndarray:
        """What each shape adds from one knot to the next, wherever a table must rise."""
        rows, count = [self._shapes[:0]], self._shapes.shape[1]
        for table, shapes in zip(
            self._tables, np.split(self._shapes, self._ends[:-1]), strict=True
        ):
            grid = shapes.reshape(*table.values.shape[:-1], count)
            rising = (at for at, it in enumerate(table.axes) if it.input in self._settings.rising)
            rows += [np.diff(grid, axis=at).reshape(-1, count) for at in rising]
        return np.vstack(rows)

    def _constrained(self, table: Table, sums: np.ndarray) -> np.ndarray:
        """`sums` are by candidate, sum and row."""
        settings, shape = self._settings, table.values.shape[:-1]
        rising = [at for at, axis in enumerate(table.axes) if axis.input in settings.rising]
        is_line = len(table.axes) == len(table.knot_axes) == 1
        last_command = self._interface.find_input("last_command")
        is_bit_mask = settings.switches and table.axes[0].input == last_command  # it has no order
        if settings.monotonic and is_line and not (rising or is_bit_mask):
            sums = _monotonic(sums)
        for at in rising:
            sums = _rising(sums.reshape(*sums.shape[:2], *shape), 2 + at).reshape(sums.shape)
        if any(self._backstops):  # so that all the others together cannot outweigh one
            most = (LARGEST_SUM - 2) / len(self._tables)
            sums = sums.clip(min=-most)
        return sums

    def _backstop_of(self, table: Table) -> "_Backstop | None":
        axis, *others = table.axes
        if others or not isinstance(axis, Knots) or axis.input not in self._settings.backstops:
            return None
        scale = self._interface.scales[axis.input]
        last = scale.value(axis.points[-1])
        far = [scale.nearest(factor * last) for factor in _BACKSTOP_FACTORS]
        if not axis.points[-1] < far[0] < far[1]:
            return None  # its range ends first
        command = self.command.counts.nearest(self._settings.backstops[axis.input])
        is_raised = self._output.sums_for(np.array([command]))[0] > 0
        return _Backstop(Knots(input=axis.input, points=(*axis.points, *far)), is_raised)

    def _axis(self, name: str, division: Division) -> Axis:
        interface = self._interface
        if division.edges and len(division.edges) > 1:
            return Knots.at(interface, name, division.edges)
        cells = axis_for(interface, name, division, _USUAL_SEGMENTS)
        if categories_of(interface, name) or division.edges:
            return cells
        scale = interface.scales[name]
        low, high = map(scale.position, division.range or interface.span(name))
        return Knots.at(
            interface, name, [*map(scale.value, np.linspace(low, high, cells.size + 1))]
        )

    def _shapes_of(self, table: Table, signs: Mapping[str, int]) -> np.ndarray:
        """Columns of values for the table's rows."""
        # With a constant beside each axis's shapes, their products include every axis alone.
        offset = _FREE_OFFSET if self._is_free else _OFFSET
        along = [
            np.column_stack([np.full(axis.size, offset), self._along(axis)]) for axis in table.axes
        ]
        shapes = reduce(np.kron, along)
        if signs:
            flipped = [index for index, axis in enumerate(table.axes) if signs[axis.input] < 0]
            grid = shapes.reshape(*table.values.shape[:-1], -1)
            shapes = ((grid - np.flip(grid, tuple(flipped))) / 2).reshape(shapes.shape)
        # The same distribution of tables, with no weight to spare.
        directions, sizes, _ = np.linalg.svd(shapes, full_matrices=False)
        directions *= np.where(directions[-1] < 0, -1, 1)
        return (directions * sizes)[:, sizes > 1e-3]

    def _along(self, axis: Axis) -> np.ndarray:
        """A line, and a ramp for each segment; all pass through zero. Or a step for each cell."""
        if not isinstance(axis, Knots):
            return _CATEGORY_OFFSET * np.eye(axis.size)
        if self._is_free:
            line = np.linspace(-1, 1, axis.size)
            return np.column_stack([_FREE_SLOPE * line, _FREE_KNOT * np.eye(axis.size)])
        points = np.array(axis.points, float)
        zero = np.clip(self._interface.scales[axis.input].position(0.0), points[0], points[-1])
        line = (points - zero) / (np.ptp(points) / 2)
        ramps = np.clip(line[:, np.newaxis], line[:-1], line[1:]) - np.clip(0, line[:-1], line[1:])
        return np.column_stack([_SLOPE * line, _BEND * np.sqrt(2) * ramps])


def _separating(effects: np.ndarray, signs: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """Logistic regression, with a penalty where `rises` are negative. The rarer of on and off
    weighs more, or what is seldom on would come late."""
    signed, is_on = _LOGIT * effects * signs, signs > 0
    parts = np.where(is_on, is_on.sum(), (~is_on).sum()) ** -0.5
    parts /= parts.sum()

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, falls = weights @ signed, np.minimum(rises @ weights, 0)
        log_chances, misses = scipy.special.log_expit(margins), scipy.special.expit(-margins)
        value = (_PRIOR * weights @ weights + falls @ falls) / 2 - parts @ log_chances
        return value, _PRIOR * weights + falls @ rises - signed @ (parts * misses)

    return scipy.optimize.minimize(loss, np.zeros(len(effects)), jac=True, method="L-BFGS-B").x


def _monotonic(line: np.ndarray) -> np.ndarray:
    """Flatten each segment that runs against the overall slope, and keep the middle in place."""
    rises, size = np.diff(line, prepend=line[..., :1]), line.shape[-1]
    kept = np.where(rises * rises.sum(-1, keepdims=True) > 0, rises, 0.0).cumsum(-1)
    return kept + (line - kept)[..., (size - 1) // 2 : size // 2 + 1].mean(-1, keepdims=True)


def _rising(values: np.ndarray, axis: int) -> np.ndarray:
    """Midway between the nearest rising values above and below. Other axes keep their order."""
    above = np.maximum.accumulate(values, axis)
    below = np.flip(np.minimum.accumulate(np.flip(values, axis), axis), axis)
    return (above + below) / 2
