"""A policy's tables, and the head that turns their sum into a command."""

from collections.abc import Sequence
from math import prod
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from ..interface import TOP_COUNT
from ..support import Flag, InputError, Items, Model, Rising, Whole
from .axes import Axis, Knots, Short

MAX_VALUES = 2**24  # in all of a policy's tables: 32 MiB
MAX_TABLES = 256
MAX_AXES = 24
MAX_CHOICES = 255
MAX_KNOT_AXES = 4  # each one doubles the values read


class Hashing(Model):
    """Folds a table's cells into `slots` rows. Collisions are ignored."""

    slots: Annotated[Whole, Field(ge=1, le=MAX_VALUES)]
    seed: Annotated[Whole, Field(ge=0, lt=2**32)]


class Table(Model):
    """`values` has a dimension for each axis, or one for the slots, then one for the columns."""

    axes: Annotated[Items[Axis], Field(min_length=1, max_length=MAX_AXES)]
    hashing: Hashing | None = None
    values: Annotated[np.ndarray, Field(exclude=True)]

    @classmethod
    def zeros(cls, axes: Sequence[Axis], columns: int = 1, hashing: Hashing | None = None) -> Self:
        shape = (*_rows(axes, hashing), columns)
        check_size(prod(shape))
        return cls(axes=tuple(axes), hashing=hashing, values=np.zeros(shape, np.int16))

    def holding(self, values: Any) -> Self:
        """The same table with other values."""
        values = np.reshape(values, self.values.shape)
        return type(self)(axes=self.axes, hashing=self.hashing, values=values)

    @property
    def columns(self) -> int:
        return self.values.shape[-1]

    @property
    def row_count(self) -> int:
        return self.values.size // self.columns

    @property
    def knot_axes(self) -> list[tuple[Knots, int]]:
        """Each interpolated axis, with the distance in rows from one of its knots to the next."""
        return [
            (axis, prod(later.size for later in self.axes[index + 1 :]))
            for index, axis in enumerate(self.axes)
            if isinstance(axis, Knots)
        ]

    @field_validator("values", mode="before")
    @classmethod
    def _as_int16(cls, given: Any) -> np.ndarray:
        values = np.asarray(given)
        if values.dtype.kind not in "iuf":
            raise InputError("should be numbers")
        check_size(values.size)
        fits = (values >= -TOP_COUNT) & (values <= TOP_COUNT) & (values == np.rint(values))
        if not fits.all():
            cell = tuple(np.argwhere(~fits)[0].tolist())
            raise InputError(
                f"cell {[*cell]} holds {values[cell]}, not a whole number within ±{TOP_COUNT}"
            )
        values = values.astype(np.int16, order="C")
        values.flags.writeable = False
        return values

    @model_validator(mode="after")
    def _check(self) -> Self:
        rows = _rows(self.axes, self.hashing)
        if self.values.shape[:-1] != rows or self.values.size == 0:
            raise InputError(f"values have shape {self.values.shape}, not {rows} and the columns")
        if len(self.knot_axes) > (0 if self.hashing else MAX_KNOT_AXES):
            raise InputError(f"at most {MAX_KNOT_AXES} axes may have knots, and none if hashed")
        return self


class Curve(Model):
    """A piecewise-linear map from counts to counts, flat beyond its ends."""

    points: Annotated[Rising[Short], Field(min_length=2)]
    values: Items[Short]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.points) != len(self.values):
            raise InputError("a curve needs one value for each point")
        return self


class Head(Model):
    """How the summed tables become a value in the command's counts.

    With `choices`, tables have a column for each, and the highest sum wins; the first wins a tie.
    Otherwise the value is the one sum, times `gain` or through `curve`.
    """

    choices: Annotated[Items[Short], Field(min_length=2, max_length=MAX_CHOICES)] | None = None
    gain: Annotated[Whole, Field(ge=1, le=TOP_COUNT)] = 1
    curve: Curve | None = None
    increment: Flag = False

    @property
    def columns(self) -> int:
        return len(self.choices) if self.choices else 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.choices is not None) + (self.gain != 1) + (self.curve is not None) > 1:
            raise InputError("a head has choices, a gain or a curve, but only one of them")
        return self


def tables_holding(layouts: Sequence[Table], rows: np.ndarray) -> list[Table]:
    """Tables with these axes and hashes. `rows` are those of each in turn, by column."""
    parts = np.split(rows, np.cumsum([layout.row_count for layout in layouts])[:-1])
    return [
        Table.zeros(layout.axes, rows.shape[1], layout.hashing).holding(part)
        for layout, part in zip(layouts, parts, strict=True)
    ]


def check_size(values: int) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"the tables would hold {values:,} values, and the memory limit is {MAX_VALUES:,} "
            f"({2 * MAX_VALUES >> 20} MiB); use fewer cells or inputs"
        )


def _rows(axes: Sequence[Axis], hashing: Hashing | None) -> tuple[int, ...]:
    return (hashing.slots,) if hashing else tuple(axis.size for axis in axes)
