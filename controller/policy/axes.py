"""The axes of a table, in counts, and how to lay them out in the task's units."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil
from typing import Annotated, Literal, Self

from pydantic import Field

from ..interface import TOP_COUNT, Interface
from ..support import InputError, Model, Name, Rising, Whole

Short = Annotated[Whole, Field(ge=-TOP_COUNT, le=TOP_COUNT)]


class Cells(Model):
    """Even cells: count n falls in (n - start) // width. The outer two take all beyond them."""

    kind: Literal["cells"] = "cells"
    input: Name
    start: Annotated[Whole, Field(ge=-4 * TOP_COUNT, le=4 * TOP_COUNT)]
    width: Annotated[Whole, Field(ge=1, le=2 * TOP_COUNT + 1)]
    size: Annotated[Whole, Field(ge=1, le=TOP_COUNT)]

    @classmethod
    def over(
        cls, interface: Interface, name: str, size: int, span: Sequence[float] | None = None
    ) -> Self:
        """`size` cells centred on `span`, which is by default the input's own."""
        span = span or interface.span(name)
        _check_within(interface, name, span, "cells")
        low, high = map(interface.scales[name].position, span)
        # An input such as a step count takes both of its ends, hence the 1.
        if size > min(high - low + 1, TOP_COUNT):
            raise InputError(f"{size} cells are finer than the resolution of {name}")
        width = max(1, round((high - low) / size))
        return cls(input=name, start=ceil((low + high - size * width) / 2), width=width, size=size)

    def shifted(self, fraction: float) -> Self:
        """A tiling: one cell longer, and moved down by this fraction of a cell."""
        start = self.start - round(fraction * self.width)
        return type(self)(input=self.input, start=start, width=self.width, size=self.size + 1)

    @property
    def points(self) -> tuple[int, ...]:
        return tuple(self.start + self.width * cell for cell in range(1, self.size))


class Edges(Model):
    """Listed edges: a count falls in the cell whose number is how many edges it has reached."""

    kind: Literal["edges"] = "edges"
    input: Name
    points: Rising[Short]

    @classmethod
    def at(cls, interface: Interface, name: str, edges: Sequence[float]) -> Self:
        _check_within(interface, name, edges, "edges")
        points = tuple(map(interface.scales[name].edge, edges))
        return cls(input=name, points=_distinct(points, f"the edges for {name}"))

    @classmethod
    def around(
        cls, interface: Interface, name: str, categories: Sequence[float]
    ) -> "Edges | Cells":
        """One cell for each category. Any other value counts as the nearest."""
        if len(categories) == 1:
            return Cells.over(interface, name, 1)
        return cls.at(interface, name, [(low + high) / 2 for low, high in pairwise(categories)])

    @property
    def size(self) -> int:
        return len(self.points) + 1


class Knots(Model):
    """Knots with linear interpolation between them. The outer two hold beyond them."""

    kind: Literal["knots"] = "knots"
    input: Name
    points: Annotated[Rising[Short], Field(min_length=2)]

    @classmethod
    def at(cls, interface: Interface, name: str, knots: Sequence[float]) -> Self:
        _check_within(interface, name, knots, "knots")
        points = tuple(map(interface.scales[name].nearest, knots))
        return cls(input=name, points=_distinct(points, f"the knots for {name}"))

    @property
    def size(self) -> int:
        return len(self.points)


Axis = Annotated[Cells | Edges | Knots, Field(discriminator="kind")]


def _check_within(interface: Interface, name: str, values: Sequence[float], what: str) -> None:
    interface.index(name)
    scale = interface.scales[name]
    if not all(scale.lowest - 1 <= scale.position(value) <= scale.highest + 1 for value in values):
        raise InputError(f"the {what} for {name} reach beyond its range")


def _distinct(points: tuple[int, ...], what: str) -> tuple[int, ...]:
    if any(before >= after for before, after in pairwise(points)):
        raise InputError(f"{what} must rise, and be no finer than its resolution")
    return points
