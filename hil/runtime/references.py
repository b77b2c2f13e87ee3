"""Set points while running: where each comes from, and keeping it within its range."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real

from ...controller import InputError, Interface
from ..safety import Channel, Reason, Stop, float32

# A number, or a function of the seconds in control that gives one, or None to leave it as it is.
ReferenceSource = float | Callable[[float], float | None]


def check_references(
    interface: Interface, sources: Mapping[str, ReferenceSource], channels: Sequence[Channel]
) -> None:
    """A function is asked for its first value. Raises InputError."""
    for name, source in sources.items():
        reference = interface.reference_named(name)
        if any(channel.name == name for channel in channels):
            raise InputError(f"{name} comes from the rig file; to set it here, take it out there")
        value = source(0.0) if callable(source) else source
        if isinstance(value, Real):
            reference.require_in_range(interface.followed(reference), float(value))
        elif value is not None or not callable(source):
            raise InputError(f"the reference {name} should be a number, not {value!r:.40}")


class _SetPoint:
    def __init__(
        self, interface: Interface, name: str, source: ReferenceSource | None, names: list[str]
    ) -> None:
        self._reference = reference = interface.reference_named(name)
        self._signal = interface.followed(reference)
        self._function = source if callable(source) else None
        self._is_sent = name in names
        self._index = names.index(name if self._is_sent else reference.of)
        self._is_given = False
        self.value = float32(reference.range[0])
        if not (source is None or callable(source)):
            self._take(source)
            self._is_given = True

    def renew(self, values: Sequence[float], time_s: float, is_waiting: bool) -> None:
        if self._function and (value := self._function(time_s)) is not None:
            if not math.isfinite(value):
                name = self._reference.name
                raise Stop(Reason.ERROR, f"the function for {name} gave {value}", name)
            self._take(value)
            self._is_given = True
        follows = self._is_sent or (is_waiting and not self._is_given)
        if follows and math.isfinite(values[self._index]):  # the rest is for the guard to judge
            self._take(values[self._index])

    def _take(self, value: float) -> None:
        self.value = float32(self._reference.saturated(self._signal, value))


class References:
    """One that has no source follows its signal until going live, and then holds still."""

    def __init__(
        self,
        interface: Interface,
        sources: Mapping[str, ReferenceSource],
        channels: Sequence[Channel],
    ) -> None:
        names = [channel.name for channel in channels]
        self._measured = sum(not channel.is_reference for channel in channels)
        self._points = [
            _SetPoint(interface, item.name, sources.get(item.name), names)
            for item in interface.references
        ]
        self.values = tuple(point.value for point in self._points)

    def renew(self, values: Sequence[float], time_s: float, is_waiting: bool) -> None:
        """At each sample, of `values` from the rig. Raises Stop."""
        for point in self._points:
            point.renew(values, time_s, is_waiting)
        self.values = tuple([point.value for point in self._points])

    def after(self, values: Sequence[float]) -> Sequence[float]:
        """What the rig measures, then every reference."""
        return (*values[: self._measured], *self.values) if self._points else values
