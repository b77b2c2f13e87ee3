"""The C that looks up a program's tables and curves, and the constant arrays that it reads."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...controller.policy import AxisKind, ProgramAxis, ProgramTable
from .expression import Expression, index_type, narrowest_type

# A knot of a line has all that interpolation needs, in the order in which it is needed.
_KNOT = np.dtype([("value", np.int16), ("count", np.int16), ("reciprocal", np.uint32)])
_VALUES_PER_LINE, _EDGES_PER_LINE = 12, 4
# Comparing with constants is the fastest search, but takes about 12 bytes of code for each edge.
_FEW_EDGES, _FEW_EVEN_EDGES = 8, 2  # on one axis
_MOST_COMPARED_EDGES = 128  # in a header


@dataclass(frozen=True)
class Array:
    name: str
    values: np.ndarray  # of the type that C stores

    @property
    def is_line(self) -> bool:
        return self.values.dtype == _KNOT

    @property
    def numbers(self) -> list[tuple[str, np.dtype]]:
        """The field and the type of each number in an element. A plain number has no field."""
        dtype = self.values.dtype
        return [(field, dtype[field]) for field in dtype.names] if dtype.names else [("", dtype)]

    def rows(self) -> Iterator[str]:
        if self.is_line:
            yield from ("{{{}, {}, {}u}},".format(*knot) for knot in self.values.tolist())
            return
        item = "{}u," if self.values.dtype.kind == "u" else "{},"
        for start in range(0, len(self.values), _VALUES_PER_LINE):
            yield " ".join(map(item.format, self.values[start:][:_VALUES_PER_LINE].tolist()))


@dataclass(frozen=True)
class Lookup:
    locating: list[str]  # statements, for a block of their own
    reading: Expression  # in a table with columns, of the one numbered `column`


class Lookups:
    """Notes each array and helper that its C uses, so that the header holds no others."""

    def __init__(self, prefix: str) -> None:
        self.helpers: set[str] = set()
        self._prefix = prefix
        self._compared_edges = 0
        self._arrays: dict[tuple[np.dtype, bytes], Array] = {}

    @property
    def arrays(self) -> list[Array]:
        return list(self._arrays.values())

    def array(self, role: str, values: np.ndarray, dtype: np.dtype | type | None = None) -> Array:
        """By default in the narrowest type that is exact. Equal arrays are stored once."""
        stored = values.astype(dtype or narrowest_type(values))
        fresh = Array(f"{self._prefix}_{role}{len(self._arrays)}", stored)
        return self._arrays.setdefault((stored.dtype, stored.tobytes()), fresh)

    def read(self, array: Array, index: str) -> Expression:
        text = f"{self._prefix}_read_{array.values.dtype}(&{array.name}[{index}])"
        return Expression(text, int(array.values.min()), int(array.values.max()))

    def call(self, helper: str, *arguments: object) -> str:
        self.helpers.add(helper)
        return f"{self._prefix}_{helper}({', '.join(map(str, arguments))})"

    def reached(self, count: Expression, points: Sequence[int], form: str = "{}") -> str:
        """How many of the rising points are at or below the count, put into `form`."""
        always, deciding = _deciding(count, points)
        if len(deciding) <= (_FEW_EDGES if self._compared_edges < _MOST_COMPARED_EDGES else 1):
            self._compared_edges += len(deciding)
            return _compared(count, deciding, always, form)
        edges = self.array("edges", np.array(points), np.int16)
        return form.format(self.call("reached", count, edges.name, f"{len(points)}u"))

    def table(self, table: ProgramTable, counts: Sequence[Expression]) -> Lookup:
        first, columns = table.axes[0], table.columns
        if first.kind == AxisKind.KNOTS and len(table.axes) == columns == 1:
            return self._line(first, table.values, counts[first.source])

        locating, cells, fractions = [], [], []
        for number, axis in enumerate(table.axes):
            count = counts[axis.source]
            if axis.kind == AxisKind.KNOTS:
                locating += self._between(axis, count, number)
                cells.append(f"knot{number}")
                fractions.append(f"fraction{number}")
            elif axis.kind == AxisKind.EDGES:
                cells.append(self.reached(count, axis.points.tolist()))
            else:
                cells.append(self._cell(axis, count))

        # It can hold the index of any value, so the arithmetic on it cannot wrap.
        row_type = index_type(len(table.values))
        if table.slots:
            locating.append(f"uint64_t hash = {table.seed}u;")
            locating += [f"hash = {self.call('mix', 'hash', cell)};" for cell in cells]
            locating.append(f"const {row_type} row = ({row_type})(hash % {table.slots}u);")
        else:
            locating.append(f"{row_type} row = ({row_type}){cells[0]};")
            for axis, cell in zip(table.axes[1:], cells[1:], strict=True):
                locating.append(f"row = ({row_type})(row * {axis.size}u + {cell});")
        start = f"row * {columns}u + column" if columns > 1 else "row"
        corners = [f"{start} + {rows * columns}u" if rows else start for rows in table.corner_rows]
        return Lookup(
            locating, self._blended(self.array("table", table.values), corners, fractions)
        )

    def _cell(self, axis: ProgramAxis, count: Expression) -> str:
        """Small chips cannot divide, so it multiplies by the width's reciprocal."""
        edges = range(axis.start + axis.width, axis.start + axis.width * axis.size, axis.width)
        always, deciding = _deciding(count, edges)
        if len(deciding) <= _FEW_EVEN_EDGES:
            return _compared(count, deciding, always, "{}")
        first, last = deciding[0], deciding[-1]
        nudge, factor, shift = reciprocal_of(axis.width, last - first)
        fraction = self.call("share", self.call("above", count, first - nudge), f"{factor}u")
        inner = f"{always + 1}u + {f'({fraction} >> {shift})' if shift else fraction}"
        ends = f"{count} < {first} ? {always}u : {count} >= {last} ? {always + len(deciding)}u"
        return f"({ends} : {inner})"

    def _line(self, axis: ProgramAxis, values: np.ndarray, count: Expression) -> Lookup:
        knots = np.zeros(axis.size, _KNOT)
        knots["value"], knots["count"] = values, axis.points
        knots["reciprocal"][:-1] = axis.reciprocals
        line, (holding, held) = self.array("table", knots, _KNOT), _held(count, axis, "held")
        lower = self.reached(held, axis.points[1:-1].tolist(), f"&{line.name}[{{}}]")
        return Lookup(
            [*holding, f"const {self._prefix}_knot *const lower = {lower};"],
            Expression(
                self.call("interpolate", "lower", held), int(values.min()), int(values.max())
            ),
        )

    def _between(self, axis: ProgramAxis, count: Expression, number: int) -> list[str]:
        """Statements that set the lower knot, and the fraction of the way to the next."""
        (holding, held), knot = _held(count, axis, f"held{number}"), f"knot{number}"
        lower, knot_type = self.reached(held, axis.points[1:-1].tolist()), index_type(axis.size)
        point = self.read(self.array("knots", axis.points, np.int16), knot)
        reciprocal = self.read(self.array("reciprocals", axis.reciprocals, np.uint32), knot)
        return [
            *holding,
            f"const {knot_type} {knot} = ({knot_type}){lower};",
            f"const uint16_t fraction{number} = {self.call('fraction', held, point, reciprocal)};",
        ]

    def _blended(self, array: Array, indices: list[str], fractions: list[str]) -> Expression:
        read = [self.read(array, index) for index in indices]
        corners = [corner.text for corner in read]
        for fraction in fractions:
            half = len(corners) // 2
            pairs = zip(corners[:half], corners[half:], strict=True)
            corners = [self.call("blend", low, high, fraction) for low, high in pairs]
        return Expression(corners[0], read[0].low, read[0].high)


def reciprocal_of(width: int, span: int) -> tuple[int, int, int]:
    """Numbers for which (n + nudge) * factor >> 16 >> shift is n // width, for all n below span.

    The factor has 16 bits. At the largest shift, rounding it up is exact, or else rounding it down
    and nudging n is. Both sides rise with n, so it is enough to try the ends of each cell.
    """
    starts = np.arange(0, span, width)
    ends = np.concatenate([starts, starts + width - 1])
    return next(
        (nudge, factor, shift)
        for shift in range(width.bit_length())
        for nudge, factor in enumerate(
            (-(-(65536 << shift) // width), ((65536 << shift) - 1) // width)
        )
        if factor < 65536 and np.array_equal((ends + nudge) * factor >> 16 + shift, ends // width)
    )


def _held(count: Expression, axis: ProgramAxis, name: str) -> tuple[list[str], Expression]:
    """The count within the outer knots, after any statement that this takes."""
    held = count.saturated(int(axis.points[0]), int(axis.points[-1]))
    return ([], count) if held == count else ([held.declared(name)], held.named(name))


def _deciding(count: Expression, points: Sequence[int]) -> tuple[int, Sequence[int]]:
    """How many of the points every count reaches, and those that only some do."""
    always = bisect_right(points, count.low)
    return always, points[always : bisect_right(points, count.high)]


def _compared(count: Expression, points: Sequence[int], before: int, form: str) -> str:
    """A binary search, written out."""
    if not points:
        return form.format(f"{before}u")
    middle = len(points) // 2
    below = _compared(count, points[:middle], before, form)
    above = _compared(count, points[middle + 1 :], before + middle + 1, form)
    gap = "\n    " if len(points) > _EDGES_PER_LINE else " "
    return f"({count} < {points[middle]}{gap}? {below}{gap}: {above})"
