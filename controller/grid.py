"""Which signals and inputs a learner looks at and how finely, and which actions it tries."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from .axes import Cells, Edges
from .command import Command
from .errors import InputError, within
from .interface import Interface
from .schema import Count, Interval, Model, Number, Rising
from .signals import Signal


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


def grid_axes(
    interface: Interface, grid: Mapping[str, Division], usual_cells: int
) -> list[Cells | Edges]:
    """An axis for each entry of `grid`, or for each default input if it is empty."""
    grid = grid or dict.fromkeys(interface.default_inputs, Division())
    return [_axis(interface, name, division, usual_cells) for name, division in grid.items()]


def action_counts(command: Command, levels: Sequence[float] | None, usual: int) -> list[int]:
    """These levels, or else the command's own, or else `usual` even ones over its range."""
    if levels and command.levels and not set(levels) <= set(command.levels):
        raise InputError("levels must be among the command's levels")
    if levels or command.levels:
        with within("levels"):
            return [command.exact_count(level) for level in levels or command.levels or ()]
    counts = np.linspace(command.counts.lowest, command.counts.highest, usual)
    return [round(count) for count in counts.tolist()]


def categories_of(interface: Interface, name: str) -> tuple[float, ...] | None:
    quantity = interface.quantity(name)
    return quantity.categories if isinstance(quantity, Signal) else None


def _axis(interface: Interface, name: str, division: Division, usual_cells: int) -> Cells | Edges:
    categories = categories_of(interface, name)
    if division.edges:
        return Edges.at(interface, name, division.edges)
    if categories and not (division.cells or division.range):
        return Edges.around(interface, name, categories)
    return Cells.over(interface, name, division.cells or usual_cells, division.range)
