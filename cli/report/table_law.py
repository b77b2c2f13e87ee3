"""The commands that come straight from tables over a policy's inputs, and so have a map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import Command, Input, Interface, Policy, Signal, Table
from ...controller.jit import Floats, Ints, IntTable
from ...controller.policy import read_at, saturated
from ...controller.policy.blocks import Lookup
from .figures import label


@dataclass(frozen=True)
class TableLaw:
    policy: Policy
    block: Lookup
    visited: list[np.ndarray]  # for each table, in its shape; all true where it is not known

    @property
    def interface(self) -> Interface:
        return self.policy.interface

    @property
    def command(self) -> Command:
        return self.interface.command_named(self.block.name)

    @property
    def label(self) -> str:
        name = self.command.name
        name = f"change of {name} a step" if self.block.head.increment else name
        return label(name, self.command.unit)

    def axes_of(self, name: str) -> list[Any]:
        return [axis for table in self.block.tables for axis in table.axes if axis.input == name]

    def requests(self, counts: IntTable) -> Floats:
        return self._read(self.policy, counts)

    def commands(self, counts: IntTable) -> Floats:
        """An increment is shown as it is, since the command that it leads to needs a past."""
        wanted = self.requests(counts)
        if self.block.head.increment:
            return wanted
        return saturated(self.interface, self.command, wanted)

    def unvisited_tables(self, counts: IntTable) -> Ints:
        """How many tables read a row that training never visited.

        Tables of ones and zeros add up to that, through the policy's own shifts and hashes. Between
        knots they round to the nearer one, which is how visits are counted.
        """
        tables = tuple(
            Table(axes=table.axes, hashing=table.hashing, values=1 - visited[..., np.newaxis])
            for table, visited in zip(self.block.tables, self.visited, strict=True)
        )
        flags = Lookup(name=self.block.name, tables=tables)
        blocks = [flags if block is self.block else block for block in self.policy.blocks]
        sums = self._read(Policy(self.interface, blocks=blocks), counts)
        return np.rint(sums / self.command.counts.step).astype(np.int64)

    def cell_edges(self, name: str, points: Any) -> Ints:
        """The rising `points`, between the ends of the span. Only a derived input goes beyond."""
        scale, quantity = self.interface.scales[name], self.interface.quantity(name)
        low, high = map(scale.nearest, self.interface.span(name))
        ends = [point for axis in self.axes_of(name) for point in axis.points]
        if isinstance(quantity, Signal) and not quantity.limits and len(set(ends)) > 2:
            beyond = (max(ends) - min(ends)) // 3  # a range may be decades wider than its tables
            low, high = max(low, min(ends) - beyond), min(high, max(ends) + beyond)
        room = max((high - low) // 20, 1)
        if len(points) and isinstance(quantity, Input):
            low = low if low < points[0] else max(points[0] - room, scale.lowest)
            high = high if high >= points[-1] else min(points[-1] + room, scale.highest)
        return np.clip([low, *points, high + 1], low, high + 1)

    def _read(self, policy: Policy, counts: IntTable) -> Floats:
        return read_at(policy, counts, self.interface.command_names.index(self.block.name))[0]


def table_laws(policy: Policy) -> list[TableLaw]:
    """Tables that read another block are left out: what they give depends on its state."""
    interface, visited, laws = policy.interface, policy.history.visited.astype(bool), []
    flags = visited if visited.size else np.ones(policy.row_count, bool)
    parts = iter(
        np.split(flags, np.cumsum([table.row_count for table in policy.tables], dtype=int))
    )
    for block in policy.blocks:
        tables = block.stored_tables
        rows = [next(parts).reshape(table.values.shape[:-1]) for table in tables]
        is_direct = all(axis.input in interface.names for table in tables for axis in table.axes)
        if isinstance(block, Lookup) and block.name in interface.command_names and is_direct:
            laws.append(TableLaw(policy, block, rows))
    return laws
