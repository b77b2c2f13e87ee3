"""Forward-mode differentiation of a policy's recorded operations, in real numbers.

A rounding counts as its mean. A table's slope is a secant, since tables have corners.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from ...jit import Floats
from ...policy import Axis, Bounded, Knots, Operation, Table, in_order
from ...support import InputError

_SECANT = 0.005  # to each side, as a fraction of an axis
_NEAR = 2.0  # counts; what lies so near the operating point is taken to lie on it


class Dual(NamedTuple):
    value: float
    slopes: Floats


class Differentiation:
    """With a `side` of -1 or 1, each corner and step that is near counts as seen from that side."""

    def __init__(self, given: Mapping[Bounded, Dual], side: int = 0) -> None:
        """`given` has the samples and the states."""
        self._known, self._done, self._side = dict(given), set(given), side
        self._flat = np.zeros_like(next(iter(given.values())).slopes)
        self.bends: list[str] = []  # where the side mattered, in words

    def __getitem__(self, result: Bounded) -> Dual:
        """Raises InputError if it is a choice, which has no slope."""
        for item in in_order([result], self._done):
            self._known[item] = self._apply(item, [self._known[x] for x in item.operands])
        return self._known[result]

    def _apply(self, item: Bounded, operands: list[Dual]) -> Dual:
        match item.operation, operands:
            case Operation.CONSTANT, _:
                return Dual(item.low, self._flat)
            case Operation.COPY, [a]:
                return a
            case Operation.ADD, [a, b]:
                return Dual(a.value + b.value, a.slopes + b.slopes)
            case Operation.SUBTRACT, [a, b]:
                return Dual(a.value - b.value, a.slopes - b.slopes)
            case Operation.MULTIPLY, [a, b]:
                return Dual(a.value * b.value, a.slopes * b.value + b.slopes * a.value)
            case Operation.HIGH_PRODUCT, [a, b]:
                return Dual(a.value * b.value / 2**16 - 0.5, a.slopes * (b.value / 2**16))
            case Operation.SHIFT, [a, bits]:
                return Dual((a.value + 0.5) / 2**bits.value - 0.5, a.slopes / 2**bits.value)
            case Operation.SHIFT_TO_ZERO, [a, bits]:
                return Dual(a.value / 2**bits.value, a.slopes / 2**bits.value)
            case Operation.LOW_BITS, [a, mask]:
                return Dual(a.value % (mask.value + 1), a.slopes)
            case Operation.MINIMUM | Operation.MAXIMUM, [a, b]:
                is_first = self._is_less(a, b) == (item.operation == Operation.MINIMUM)
                return a if is_first else b
            case Operation.LESS, [a, b]:
                return Dual(self._is_less(a, b), self._flat)
            case Operation.SELECT, [condition, a, b]:
                return a if condition.value else b
            case Operation.REACHED, [a] if not a.slopes.any():  # as on the time since the start
                return Dual(bisect_right(item.data, a.value), self._flat)
            case Operation.READ, [index] if not index.slopes.any():
                return Dual(item.data[round(index.value)], self._flat)
            case Operation.CURVE, [a]:
                axis = Knots(input="command", points=item.data.points)
                return self._look_up([axis], np.array(item.data.values), [a], "its output curve")
            case Operation.LOOK_UP, _:
                table: Table = item.data[0]
                if table.hashing:
                    raise InputError("the policy is not linear: its tables have hashed cells")
                return self._look_up(table.axes, table.values[..., 0], operands)
        raise InputError("the policy is not linear: it chooses among a few values")

    def _is_less(self, a: Dual, b: Dual) -> bool:
        if self._side and abs(a.value - b.value) <= _NEAR and (a.slopes != b.slopes).any():
            self.bends.append("it saturates or switches")
            return self._side < 0
        return a.value < b.value

    def _look_up(
        self, axes: Sequence[Axis], values: np.ndarray, counts: list[Dual], title: str = ""
    ) -> Dual:
        point, slopes = [count.value for count in counts], self._flat
        here = _interpolate(axes, values, point)
        for index, (axis, count) in enumerate(zip(axes, counts, strict=True)):
            if not (count.slopes.any() and axis.points):
                continue
            sides = []
            for move in _moves(axis, count.value):
                moved = [*point[:index], count.value + move, *point[index + 1 :]]
                sides.append((_interpolate(axes, values, moved) - here) / move)
            slope = sum(sides) / 2 if isinstance(axis, Knots) else 0.0
            if self._side and not np.isclose(seen := sides[self._side > 0], slope, rtol=0.1):
                bend = "has a corner" if isinstance(axis, Knots) else "moves in steps"
                self.bends.append(f"{title or f'its table over {axis.input}'} {bend}")
                slope = seen
            slopes = slopes + slope * count.slopes
        return Dual(here, slopes)


def _moves(axis: Axis, count: float) -> tuple[float, float]:
    """Down and up: a short way between knots, and else into the neighbouring cells."""
    points = axis.points
    least = max(_SECANT * (points[-1] - points[0]), _NEAR)
    if isinstance(axis, Knots):
        return -least, least
    cell = bisect_right(points, count)
    below, above = points[max(cell - 1, 0)], points[min(cell, len(points) - 1)]
    reach = max(above - below, abs(count - below) + 1, least)
    return -reach, reach


def _interpolate(axes: Sequence[Axis], values: np.ndarray, counts: Sequence[float]) -> float:
    """Multilinear between knots, and constant within a cell."""
    weighted = []
    for axis, count in zip(axes, counts, strict=True):
        if isinstance(axis, Knots):
            position = float(np.interp(count, axis.points, range(axis.size)))
            knot = min(int(position), axis.size - 2)
            weighted.append([(knot, knot + 1 - position), (knot + 1, position - knot)])
        else:
            weighted.append([(bisect_right(axis.points, count), 1.0)])
    corners = (zip(*corner, strict=True) for corner in product(*weighted))
    return sum(float(values[indices]) * prod(weights) for indices, weights in corners)
