"""What every block is."""

from abc import abstractmethod
from typing import Annotated, Any

from pydantic import Field, model_serializer

from ...support import Model, Whole, find_module
from ..dataflow import Step
from ..tables import Table

Long = Annotated[Whole, Field(gt=-(2**31), lt=2**31)]
Shift = Annotated[Whole, Field(ge=0, le=30)]


class Block(Model):
    """A block is one file in `blocks/`, which gives it its kind and sets `BLOCK` to its class.

    Its fields are what a policy file stores. They are in counts.
    """

    @abstractmethod
    def emit(self, step: Step) -> None:
        """Read names, compute with them, and write its own. Raises InputError."""

    @property
    def kind(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    @property
    def stored_tables(self) -> tuple[Table, ...]:
        """Those of its field `tables`, whose values a policy file keeps as arrays."""
        return getattr(self, "tables", ())

    @model_serializer(mode="wrap")
    def _write_with_its_kind(self, write: Any) -> dict[str, Any]:
        return {"kind": self.kind} | write(self)


def parse_block(stored: dict[str, Any]) -> Block:
    """Raises InputError."""
    keys = dict(stored)
    kind = str(keys.pop("kind"))
    return find_module("block", kind, str(__package__)).BLOCK.parse(keys, kind)
