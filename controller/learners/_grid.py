"""Which signals and inputs a learner looks at and how finely, and which actions it tries."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ..interface import Command, Interface, Signal
from ..policy import MAX_CHOICES, Cells, Edges
from ..support import Count, InputError, Interval, Model, Name, Number, Rising, within


class Division(Model):
    """With neither cells nor edges: a cell for each category, or the learner's usual number."""

    cells: Count | None = None
    range: Interval | None = None
    edges: Rising[Number] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.edges and (self.cells or self.range):
            raise InputError("give edges, or cells and a range, but not both")
        return self


class GridSettings(Model):
    inputs: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    grid: dict[Name, Division] = {}

    def divisions(self, interface: Interface) -> dict[str, Division]:
        """For each of `inputs`; without those, for the default inputs and any more in `grid`."""
        for name in (*(self.inputs or ()), *self.grid):
            interface.index(name)
        names = self.inputs or [*interface.default_inputs, *self.grid]
        if unused := [name for name in self.grid if name not in names]:
            raise InputError(f"grid.{unused[0]} is not among its inputs")
        return {name: self.grid.get(name, Division()) for name in names}

    def axes(self, interface: Interface, usual_cells: int) -> list[Cells | Edges]:
        divisions = self.divisions(interface).items()
        return [axis_for(interface, name, division, usual_cells) for name, division in divisions]


class GroupedSettings(GridSettings):
    """For learners whose inputs need not all share one table."""

    tables: Annotated[
        tuple[Annotated[tuple[Name, ...], Field(min_length=1)], ...], Field(max_length=256)
    ] = ()

    def divisions(self, interface: Interface) -> dict[str, Division]:
        named = [name for group in self.tables for name in group]
        for name in named:
            interface.index(name)
        return super().divisions(interface) | {n: self.grid.get(n, Division()) for n in named}

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        if any(len(set(group)) < len(group) for group in self.tables):
            raise InputError("a table names one input twice")
        return self


def action_counts(command: Command, levels: Sequence[float] | None, usual: int) -> list[int]:
    """These levels, or else the command's own, or else `usual` even ones over its range."""
    if levels and command.levels and not set(levels) <= set(command.levels):
        raise InputError("levels must be among the command's levels")
    if (count := len(levels or command.levels or ())) > MAX_CHOICES:
        raise InputError(
            f"it chooses among at most {MAX_CHOICES} levels, not {count}; list fewer in `levels`, "
            "or use search"
        )
    if levels or command.levels:
        with within("levels"):
            return [command.exact_count(level) for level in levels or command.levels or ()]
    counts = np.linspace(command.counts.lowest, command.counts.highest, usual)
    return [round(count) for count in counts.tolist()]


def categories_of(interface: Interface, name: str) -> tuple[float, ...] | None:
    quantity = interface.quantity(name)
    return quantity.categories if isinstance(quantity, Signal) else None


def axis_for(
    interface: Interface, name: str, division: Division, usual_cells: int
) -> Cells | Edges:
    categories = categories_of(interface, name)
    if division.edges:
        return Edges.at(interface, name, division.edges)
    if categories and not (division.cells or division.range):
        return Edges.around(interface, name, categories)
    return Cells.over(interface, name, division.cells or usual_cells, division.range)
