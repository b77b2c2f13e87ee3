"""A controller's whole contract with its machine: period, signals, inputs and command."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count
from math import floor
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ..support import InputError, Items, Model, Number, unknown, within
from .command import Command
from .scales import NO_SLEW_LIMIT, TOP_COUNT, LogScale, Scale
from .signals import Input, Signal, describe_breach

MAX_SIGNALS = 64
MAX_INPUTS = 64
_MAX_SUM = 2**30  # leaves room in 32 bits to add a term before clamping


class Interface(Model):
    period_s: Annotated[Number, Field(ge=1e-6, le=86400)]
    signals: Annotated[Items[Signal], Field(min_length=1, max_length=MAX_SIGNALS)]
    inputs: Annotated[Items[Input], Field(max_length=MAX_INPUTS)] = ()
    command: Command

    @cached_property
    def names(self) -> list[str]:
        """The signals, then the inputs: the order of a policy's counts."""
        return [quantity.name for quantity in (*self.signals, *self.inputs)]

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """What the counts of each signal and input stand for."""
        scales = {signal.name: signal.counts for signal in self.signals}
        for derived in self.inputs:
            with within(f"inputs.{derived.name}"):
                scales[derived.name] = self._scale_of(derived, scales)
        return scales

    @property
    def default_inputs(self) -> list[str]:
        """What a learner looks at unless told: everything but the two sides of a difference."""
        sides = {name for item in self.inputs if item.kind == "difference" for name in item.of}
        return [name for name in self.names if name not in sides]

    @property
    def slew_counts(self) -> int:
        """The most that the command may move in one step."""
        if self.command.slew_per_s is None:
            return NO_SLEW_LIMIT
        most = self.command.counts.position(self.command.slew_per_s * self.period_s)
        return min(floor(most), NO_SLEW_LIMIT)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise unknown("signal or input", name, self.names)
        return self.names.index(name)

    def quantity(self, name: str) -> Signal | Input:
        return (*self.signals, *self.inputs)[self.index(name)]

    def span(self, name: str) -> tuple[float, float]:
        """The values of a signal or input that tables should cover."""
        quantity = self.quantity(name)
        if isinstance(quantity, Signal):
            return quantity.limits or quantity.range
        return quantity.range or (self.span(quantity.of[0]) if quantity.of else self.command.span)

    def breach(self, sample: Sequence[float]) -> str:
        """Which of these float32 signals is beyond its limits, in words; empty if none is."""
        for signal, value in zip(self.signals, sample, strict=True):
            low, high = signal.allowed
            if not low <= value <= high:
                return describe_breach(signal.name, signal.unit, signal.allowed, value)
        return ""

    def unit(self, name: str) -> str:
        quantity = self.quantity(name)
        if isinstance(quantity, Signal):
            return quantity.unit
        if not quantity.of:
            return self.command.unit if quantity.kind == "last_command" else "steps"
        unit = self.unit(quantity.of[0])
        if isinstance(self.scales[quantity.of[0]], LogScale) and quantity.kind != "previous":
            unit = "octaves"
        if quantity.kind == "rate":
            return f"{unit}^2" if unit.endswith("/s") else f"{unit or 1}/s"
        if quantity.kind == "sum":
            return unit.removesuffix("/s") if unit.endswith("/s") else f"{unit} s".strip()
        return unit

    def find_input(self, kind: str, *of: str) -> str | None:
        """The name of the input of this kind and these sources, if there is one."""
        return next((item.name for item in self.inputs if (item.kind, item.of) == (kind, of)), None)

    def with_input(self, kind: Any, *of: str, span: Any = None) -> tuple["Interface", str]:
        """An interface that has such an input, which is this one if it can be, and its name."""
        if name := self.find_input(kind, *of):
            return self, name
        names = (f"{kind}_{number}" for number in count(1))
        name = next(name for name in names if name not in [*self.names, self.command.name])
        added = Input(name=name, kind=kind, of=of, range=span)
        parts: dict[str, Any] = {key: getattr(self, key) for key in Interface.model_fields}
        return Interface.model_validate(parts | {"inputs": (*self.inputs, added)}), name

    def sum_format(self, derived: Input, source: Scale) -> tuple[int, int, int]:
        """A running sum's bounds, and the divisor that makes it 16 bits.

        It is kept in halves of its source's counts, since a signal's zero lies between two counts.
        """
        assert derived.range is not None
        low, high = (round(2 * end / (source.step * self.period_s)) for end in derived.range)
        largest = max(-low, high)
        if largest > _MAX_SUM:
            raise InputError("range is too wide for a 32-bit sum")
        return low, high, 2 ** max(0, largest.bit_length() - TOP_COUNT.bit_length())

    def _scale_of(self, derived: Input, earlier: dict[str, Scale]) -> Scale:
        for name in derived.of:
            if name not in earlier:
                raise unknown("signal or earlier input", name, earlier)
        sources = [earlier[name] for name in derived.of]
        match derived.kind:
            case "difference":
                if sources[0] != sources[1]:
                    raise InputError("give {} and {} the same range and scale".format(*derived.of))
                return Scale(0.0, sources[0].step)
            case "rate":
                return Scale(0.0, sources[0].step / self.period_s)
            case "previous":
                return sources[0]
            case "sum":
                source = sources[0]
                holds_zero = source.lowest - 1 < source.position(0.0) < source.highest + 1
                if isinstance(source, LogScale) or not holds_zero:
                    raise InputError(f"{derived.of[0]} needs an even range that includes 0")
                low, high, divisor = self.sum_format(derived, source)
                step = source.step / 2 * self.period_s * divisor
                return Scale(0.0, step, -(-low // divisor), high // divisor)
            case "step_count":
                return Scale(0.0, 1.0, lowest=0)
            case "last_command":
                return self.command.counts

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [*self.names, self.command.name]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"the name {name!r} is used twice")
        for name, scale in self.scales.items():
            low, high = map(scale.position, self.span(name))
            if low < scale.lowest - 1 or high > scale.highest + 1:
                reach = f"{scale.value(scale.lowest):g} to {scale.value(scale.highest):g}"
                raise InputError(f"inputs.{name}: range goes beyond what it can be, {reach}")
        if self.slew_counts < 1:
            slowest = self.command.counts.step / self.period_s
            raise InputError(f"command.slew_per_s: must be at least {slowest:g}")
        budgets = [signal.name for signal in self.signals if signal.scale == "even"]
        if self.command.below is not None and self.command.below not in budgets:
            raise InputError(f"command.below: {unknown('signal', self.command.below, budgets)}")
        return self
