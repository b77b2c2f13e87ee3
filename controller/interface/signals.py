"""What a controller sees: signals that the rig measures, and inputs derived from them."""

from functools import cached_property
from math import isfinite
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..support import InputError, Interval, Items, Model, Name, Number, Rising
from .scales import TOP_COUNT, LogScale, Scale, float_bits

Unit = Annotated[str, Field(max_length=40)]
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
_SOURCES_NEEDED = {
    "difference": 2,
    "rate": 1,
    "previous": 1,
    "sum": 1,
    "step_count": 0,
    "last_command": 0,
}


class Signal(Model):
    name: Name
    unit: Unit = ""
    range: Interval
    limits: Interval | None = None
    ready: Interval | None = None
    scale: Literal["even", "log"] = "even"
    categories: Rising[Number] | None = None

    @cached_property
    def allowed(self) -> tuple[float, float]:
        """The limits as float32 holds them. Without limits, any finite number is allowed."""
        return _as_float32(self.limits or (-LARGEST_FLOAT32, LARGEST_FLOAT32))

    @property
    def ready_window(self) -> tuple[float, float]:
        """Where a rig may go live, as float32 holds it."""
        lowest = 0.0 if self.scale == "log" else self.range[0]  # a variance may well be zero
        return _as_float32(self.ready or self.limits or (lowest, self.range[1]))

    @property
    def counts_per_unit(self) -> float:
        """The even quantiser's float32 factor."""
        low, high = _as_float32(self.range)
        return float(np.float32((TOP_COUNT + 1) / (high - low)))

    @property
    def dropped_bits(self) -> int:
        """How many of a float32's lowest bits the logarithmic quantiser drops."""
        low, high = map(float_bits, self.range)
        return max(0, (high - low).bit_length() - TOP_COUNT.bit_length())

    @property
    def counts(self) -> Scale:
        if self.scale == "log":
            step = 2.0 ** (self.dropped_bits - 23)
            return LogScale(float_bits(self.range[0]) / 2**23 + step / 2, step, lowest=0)
        step = 1 / self.counts_per_unit
        return Scale(_as_float32(self.range)[0] + step / 2, step, lowest=0)

    @model_validator(mode="after")
    def _check(self) -> Self:
        low, high = self.range
        if high - low < max(1e-4 * abs(low), 1e-30):
            raise InputError("range is too narrow for float32; measure from an offset, or rescale")
        if self.scale == "log" and low < 1e-30:
            raise InputError("a logarithmic range must start at 1e-30 or more")
        if self.limits and not (low < self.limits[0] and self.limits[1] < high):
            raise InputError(
                f"limits {[*self.limits]} must lie strictly inside range {[low, high]}"
            )
        bounds = self.limits or self.range
        for key, values in (("ready", self.ready), ("categories", self.categories)):
            if values and not (bounds[0] <= values[0] and values[-1] <= bounds[1]):
                within = "limits" if self.limits else "range"
                raise InputError(f"{key} {[*values]} must lie inside {within} {[*bounds]}")
        return self


class Input(Model):
    """A quantity that the policy derives for itself, so that a controller is flashed whole."""

    name: Name
    kind: Literal["difference", "rate", "previous", "sum", "step_count", "last_command"]
    of: Annotated[Items[Name], BeforeValidator(lambda of: [of] if isinstance(of, str) else of)] = ()
    range: Interval | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = _SOURCES_NEEDED[self.kind]
        if len(self.of) != needed:
            raise InputError(f"a {self.kind} needs {needed} name(s) in 'of', not {len(self.of)}")
        if self.range is None and self.kind not in ("last_command", "previous"):
            raise InputError(f"a {self.kind} needs a range: the span that tables should cover")
        if self.kind == "sum" and self.range and not self.range[0] <= 0 <= self.range[1]:
            raise InputError("a sum starts at 0, so its range must include 0")
        return self


def describe_breach(name: str, unit: str, allowed: tuple[float, float], value: float) -> str:
    """For a value that is not within `allowed`."""
    low, high = allowed
    if not isfinite(value):
        return f"{name} was {value}, not a finite number"
    if low == high:
        return f"{name} was {value:g}, not {low:g}"
    return f"{name} was {value:g}, beyond its limits of {low:g} to {high:g} {unit}".rstrip()


def _as_float32(interval: tuple[float, float]) -> tuple[float, float]:
    return float(np.float32(interval[0])), float(np.float32(interval[1]))
