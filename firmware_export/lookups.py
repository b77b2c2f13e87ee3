"""The C that looks up a program's tables and curves, and the constant arrays that it reads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..controller.program import AxisKind, ProgramAxis, ProgramCurve, ProgramTable

_VALUES_PER_LINE = 12


@dataclass(frozen=True)
class Array:
    name: str
    type: str
    values: np.ndarray

    @property
    def size(self) -> int:
        return len(self.values)

    def lines(self) -> Iterator[str]:
        item = "{}u," if self.type.startswith("u") else "{},"
        for start in range(0, self.size, _VALUES_PER_LINE):
            yield " ".join(map(item.format, self.values[start:][:_VALUES_PER_LINE].tolist()))


@dataclass(frozen=True)
class TableLookup:
    locating: list[str]  # statements that set `row`
    reading: str  # an expression for the table's value


class Lookups:
    """Notes each array and helper that its C uses, so that the header holds no others.

    In that C, the count of the signal or input at place i is `n<i>`.
    """

    def __init__(self, prefix: str) -> None:
        self.helpers: set[str] = set()
        self._prefix = prefix
        self._arrays: dict[tuple[str, bytes], Array] = {}

    @property
    def arrays(self) -> list[Array]:
        return list(self._arrays.values())

    def array(self, role: str, values: np.ndarray, c_type: str = "int16_t") -> str:
        """The name of an array of these values. Equal arrays are stored once."""
        fresh = Array(f"{self._prefix}_{role}{len(self._arrays)}", c_type, values)
        return self._arrays.setdefault((c_type, values.tobytes()), fresh).name

    def call(self, helper: str, *arguments: object) -> str:
        self.helpers |= {helper, "reached"} if helper == "between" else {helper}
        return f"{self._prefix}_{helper}({', '.join(map(str, arguments))})"

    def curve(self, curve: ProgramCurve, count: str) -> str:
        """An expression for the curve at `count`; empty if there is no curve."""
        if not len(curve.values):
            return ""
        return self.call(
            "follow", self._between(curve.axis, count), self.array("curve", curve.values)
        )

    def table(self, table: ProgramTable, columns: int) -> TableLookup:
        locating, cells, fractions = [], [], []
        for number, axis in enumerate(table.axes):
            count = f"n{axis.source}"
            if axis.kind == AxisKind.KNOTS:
                place = f"place{number}"
                locating.append(
                    f"const {self._prefix}_place {place} = {self._between(axis, count)};"
                )
                cells.append(f"{place}.knot")
                fractions.append(f"{place}.fraction")
            elif axis.kind == AxisKind.EDGES:
                edges = self.array("edges", axis.points)
                cells.append(self.call("reached", count, edges, len(axis.points)))
            else:
                cells.append(self.call("cell", count, axis.start, axis.width, axis.size))

        if table.slots:
            locating.append(f"uint64_t hash = {table.seed}u;")
            locating += [f"hash = {self.call('mix', 'hash', cell)};" for cell in cells]
            locating.append(f"const uint32_t row = (uint32_t)(hash % {table.slots}u);")
        else:
            locating.append(f"uint32_t row = {cells[0]};")
            for axis, cell in zip(table.axes[1:], cells[1:], strict=True):
                locating.append(f"row = row * {axis.size}u + {cell};")
        return TableLookup(locating, self._reading(table, columns, fractions))

    def _between(self, axis: ProgramAxis, count: str) -> str:
        knots = self.array("knots", axis.points)
        reciprocals = self.array("reciprocals", axis.reciprocals, "uint32_t")
        return self.call("between", count, knots, reciprocals, axis.size)

    def _reading(self, table: ProgramTable, columns: int, fractions: list[str]) -> str:
        narrow = np.abs(table.values).max() <= np.iinfo(np.int8).max
        values = self.array("table", table.values, "int8_t" if narrow else "int16_t")
        rows = [f"row + {offset}u" if offset else "row" for offset in table.corner_rows]
        corners = [
            f"{values}[({row}) * {columns}u + column]" if columns > 1 else f"{values}[{row}]"
            for row in rows
        ]
        for fraction in fractions:
            half = len(corners) // 2
            pairs = zip(corners[:half], corners[half:], strict=True)
            corners = [self.call("blend", low, high, fraction) for low, high in pairs]
        return corners[0]
