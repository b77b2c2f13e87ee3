"""The base of everything that is read from a file: strict, frozen, and plain about mistakes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from .errors import InputError, unknown

Item = TypeVar("Item", int, float)
Anything = TypeVar("Anything")

_SPREADS = {"between", "each", "joint"}
_PYDANTIC_WORDS = {
    "Field required": "this key is required",
    "Value error, ": "",
    "Input should": "should",
    "a valid tuple": "a list",
    "a valid dictionary": "a table",
    "Tuple should": "should",
    " after validation": "",
}


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, arbitrary_types_allowed=True)

    @classmethod
    def parse(cls, data: Any, within: str = "") -> Self:
        """Validate `data`, or raise an InputError that leads to the first wrong key."""
        try:
            return cls.model_validate(data)
        except ValidationError as failure:
            problem = failure.errors()[0]
            message = problem["msg"]
            for theirs, ours in _PYDANTIC_WORDS.items():
                message = message.replace(theirs, ours)
            if problem["type"] != "value_error" and isinstance(problem["input"], str | int | float):
                message += f", not {problem['input']!r:.40}"
            path = ".".join(filter(None, [within, *_key_path(data, problem["loc"])]))
            if isinstance(problem["input"], dict) and _SPREADS & problem["input"].keys():
                message += "; this key cannot vary" * (problem["type"] != "value_error")
            elif problem["type"] == "tuple_type" and isinstance(problem["input"], dict):
                message += f"; write [[{path}]], with double brackets"
            raise InputError(f"{path}: {message}" if path else message) from None

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                if key not in known:
                    raise unknown("key", str(key), known)
        elif not isinstance(data, cls):
            raise InputError("should be a table of keys and values")
        return data


def _key_path(data: Any, location: Sequence[int | str]) -> list[str]:
    """The keys as their writer knows them: list items by name, or else counted from 1."""
    path = []
    for key in location:
        if isinstance(key, str):
            data = data.get(key) if isinstance(data, dict) else None
            path.append(key)
        else:
            data = data[key] if isinstance(data, list) and key < len(data) else None
            name = data.get("name") if isinstance(data, dict) else None
            path.append(name if isinstance(name, str) and name.isidentifier() else f"#{key + 1}")
    return path


def _pair(value: Any) -> Any:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise InputError("should be two numbers, [low, high], with a point for decimals")
    return value


def ordered(interval: tuple[float, float]) -> tuple[float, float]:
    low, high = interval
    if low >= high:
        raise InputError(f"[{low:g}, {high:g}] is inverted or empty; write the lower end first")
    return interval


def _rising(values: tuple[Item, ...]) -> tuple[Item, ...]:
    for before, after in pairwise(values):
        if before >= after:
            raise InputError(f"should rise, but {after:g} follows {before:g}")
    return values


def _identifier(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and len(name) <= 40):
        raise InputError(
            f"{name!r:.50} is not a name: use up to 40 letters, digits and _, and no digit first"
        )
    return name


# The bound keeps every number, and the difference of any two, finite in float32.
def _moderate(number: float) -> float:
    if abs(number) > 1e30:
        raise InputError(f"{number:g} is too large; numbers go up to 1e30")
    return number


Number = Annotated[float, Field(strict=True, allow_inf_nan=False), AfterValidator(_moderate)]
Positive = Annotated[Number, Field(gt=0)]
Seconds = Annotated[Positive, Field(le=86400)]
NonNegative = Annotated[Number, Field(ge=0)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Whole = Annotated[int, Field(strict=True)]
Count = Annotated[Whole, Field(ge=1, le=10**9)]
Flag = Annotated[bool, Field(strict=True)]
Name = Annotated[str, AfterValidator(_identifier)]
Pair = Annotated[tuple[Number, Number], BeforeValidator(_pair)]
Interval = Annotated[Pair, AfterValidator(ordered)]
# pydantic would otherwise keep an error, of 2 kB, for each wrong item of however long a list.
Items = Annotated[tuple[Anything, ...], Field(fail_fast=True)]
Rising = Annotated[Items[Item], Field(min_length=1, max_length=4096), AfterValidator(_rising)]
