"""How a rig file describes a binary frame."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator
from pydantic import Field as Bounds

from .....controller import InputError
from .....controller.interface import LARGEST_FLOAT32
from .....controller.support import Flag, Model, Whole, unknown
from ...codec import Field
from ...wiring import Hex

ByteOrder = Literal["little", "big"]
_CODES = {
    "u8": "B",
    "i8": "b",
    "u16": "H",
    "i16": "h",
    "u32": "I",
    "i32": "i",
    "u64": "Q",
    "i64": "q",
    "f32": "f",
    "f64": "d",
}


class _Member(NamedTuple):
    type: str
    name: str

    @property
    def bits(self) -> int:
        return int(self.type[1:])

    @property
    def field(self) -> Field:
        if self.type[0] == "f":
            return Field(self.name, -LARGEST_FLOAT32, LARGEST_FLOAT32)
        low = -(2 ** (self.bits - 1)) if self.type[0] == "i" else 0
        return Field(self.name, low, low + 2**self.bits - 1, step=1)


def _member(text: Any) -> _Member:
    words = text.split() if isinstance(text, str) else []
    if len(words) != 2:
        raise InputError(f'should be a type and a name, such as "i16 angle", not {text!r:.40}')
    if words[0] not in _CODES:
        raise InputError(f"unknown type {words[0]!r}; choose from: {', '.join(_CODES)}")
    return _Member(*words)


class Layout(Model):
    start: Hex = b""
    fields: Annotated[
        tuple[Annotated[_Member, BeforeValidator(_member)], ...],
        Bounds(min_length=1, max_length=256),
    ]
    checksum: str | None = None
    checksum_from: Annotated[Whole, Bounds(ge=0)] = 0
    checksum_order: ByteOrder | None = None
    end: Hex = b""
    cobs: Flag = False
    counter: str | None = None

    @property
    def struct_codes(self) -> str:
        return "".join(_CODES[member.type] for member in self.fields)

    def index(self, name: str) -> int:
        names = [member.name for member in self.fields]
        if name not in names:
            raise unknown("field", name, names)
        if names.count(name) > 1:
            raise InputError(f"the field {name!r} is there twice")
        return names.index(name)


class CommandLayout(Layout):
    direction: str | dict[str, str] | None = None  # for several fields, by the name of each
