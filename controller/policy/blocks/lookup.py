"""A sum of tables, and the head that makes a value of it."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ...support import InputError, Items, Name
from ..bounded import Bounded, best_column, bounded, follow, look_up, read, saturate
from ..dataflow import Step
from ..tables import MAX_TABLES, Head, Table
from ._base import Block

_MAX_VALUE = 2**30


class Lookup(Block):
    name: Name
    tables: Annotated[Items[Table], Field(min_length=1, max_length=MAX_TABLES)]
    head: Head = Head()

    def emit(self, step: Step) -> None:
        step[self.name] = self._value(step)
        if self.head.increment:
            if step.interface.command_named(self.name).levels:
                raise InputError("increments need a command with a range, not levels")
            step.increments.add(self.name)

    def _value(self, step: Step) -> Bounded:
        head, tables = self.head, self.tables
        counts = [[saturate(step[axis.input]) for axis in table.axes] for table in tables]
        if head.choices:
            step.lookups.append(best_column(tables, [count for row in counts for count in row]))
            return read(head.choices, step.lookups[-1])
        total = bounded(0)
        for table, row in zip(tables, counts, strict=True):
            step.lookups.append(look_up(table, row, step.may_change))
            total += step.lookups[-1]
        return follow(head.curve, total) if head.curve else total * head.gain

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(table.columns != self.head.columns for table in self.tables):
            raise InputError(f"the head needs tables of {self.head.columns} column(s)")
        largest_sum = sum(int(np.abs(table.values).max()) for table in self.tables)
        if largest_sum * self.head.gain > _MAX_VALUE:
            raise InputError("the tables' sum times the head's gain does not fit 32 bits")
        return self


BLOCK = Lookup
