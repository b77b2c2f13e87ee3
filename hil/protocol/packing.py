"""Several commands in one packet or in several, and putting one step's together again."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from ...controller import InputError
from ..safety import Frame
from .codec import Plan


class Slot(NamedTuple):
    """Where one command goes."""

    command: str
    message: Hashable
    field: str
    fixed: Mapping[str, float]  # the raw values of other fields that must go with it


@dataclass
class Packet:
    message: Hashable
    fixed: dict[str, float] = field(default_factory=dict)
    carried: dict[str, int] = field(default_factory=dict)  # the index of each field's command
    selector: Sequence[str] = ()  # the fixed fields that tell it from others of its message

    def values(self, raws: Sequence[float]) -> dict[str, float]:
        return self.fixed | {name: raws[index] for name, index in self.carried.items()}

    def admits(self, slot: Slot) -> bool:
        is_free = slot.message == self.message and slot.field not in self.carried
        return is_free and not _differing(self.fixed, slot.fixed)

    def matches(self, message: Hashable, values: Mapping[str, float]) -> bool:
        is_whole = message == self.message and self.carried.keys() <= values.keys()
        return is_whole and all(values.get(name) == self.fixed[name] for name in self.selector)


def packets_for(slots: Sequence[Slot]) -> list[Packet]:
    """Commands of one message share a packet, unless their fixed values differ.

    Each is in every packet that admits it, so that its field never goes out with another value.
    Raises InputError.
    """
    for one, other in combinations(slots, 2):
        if one.message == other.message:
            _require_apart(one, other)
    packets: list[Packet] = []
    for index, slot in [*enumerate(slots)] * 2:
        if not any(index in item.carried.values() or item.admits(slot) for item in packets):
            packets.append(Packet(slot.message))
        for packet in filter(lambda item: item.admits(slot), packets):
            packet.fixed |= slot.fixed
            packet.carried[slot.field] = index
    for one, other in combinations(packets, 2):
        if one.message == other.message:
            differing = _differing(one.fixed, other.fixed)
            one.selector = [*one.selector, *differing]
            other.selector = [*other.selector, *differing]
    return packets


class Assembler:
    """At the rig's end. A step counts only once all of its packets have come."""

    def __init__(self, plan: Plan, packet_count: int) -> None:
        self._names = [*plan.targets]
        self._tally = plan.tally
        self._packet_count = packet_count
        self._seen: set[int] = set()
        self._raws: dict[int, float] = {}

    def take(self, packet: int, raws: Mapping[int, float]) -> Frame | None:
        """`packet` is its place in a step, and `raws` are by the index of their command."""
        if packet == 0 and self._seen:
            lacking = (name for index, name in enumerate(self._names) if index not in self._raws)
            self._tally.reject(
                f"a step's commands came without {' and '.join(lacking) or 'a part'}"
            )
            self._seen, self._raws = set(), {}
        if packet and not self._seen:
            return self._tally.reject(f"a step's commands came without {self._names[0]}")
        self._seen.add(packet)
        self._raws |= raws
        if len(self._seen) < self._packet_count:
            return None
        whole, self._seen, self._raws = self._raws, set(), {}
        return tuple(whole[index] for index in range(len(self._names)))

    def take_matching(
        self, packets: Sequence[Packet], message: Hashable, values: Mapping[str, float]
    ) -> Frame | None:
        for place, packet in enumerate(packets):
            if packet.matches(message, values):
                return self.take(place, {at: values[name] for name, at in packet.carried.items()})
        return None


def _differing(one: Mapping[str, float], other: Mapping[str, float]) -> list[str]:
    return [name for name, value in one.items() if other.get(name, value) != value]


def _require_apart(one: Slot, other: Slot) -> None:
    if one.field == other.field:
        if not _differing(one.fixed, other.fixed):
            raise InputError(
                f"commands: {one.command} and {other.command} both go to {one.field}; give each a "
                "field of its own, or values in beside that tell them apart"
            )
        return
    for slot, rival in ((one, other), (other, one)):
        if rival.field in slot.fixed and not _differing(one.fixed, other.fixed):
            raise InputError(
                f"commands.{slot.command}.beside: {rival.field} carries {rival.command}"
            )
