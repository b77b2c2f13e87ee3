"""What the firmware and its rig file agree on: COBS frames, each with a kind, a tag and a CRC."""

import binascii
import json
from dataclasses import dataclass
from typing import Self

from cobs import cobs

from ...controller import InputError, Interface, Policy, Signal
from ...hil.runtime import on_the_wire
from ...hil.safety import TIMEOUT_PERIODS, dwell_samples
from ...sim import Task
from .c_text import render

# Each frame's first byte. A guided sample has the references too.
KINDS = {"sample": "S", "guided": "G", "command": "C", "arm": "A", "disarm": "D"}
_BAUD_RATES = (115_200, 250_000, 500_000, 1_000_000, 2_000_000)  # a 16 MHz AVR can keep to each
_ENVELOPE_BYTES = 5  # the kind, the tag and the CRC
_STUFFING_BYTES = 3  # the least that COBS and its zeros add
_LONGEST_WATCHDOG_S = 2000  # within half the range of a 32-bit clock of microseconds


def interface_tag(interface: Interface) -> int:
    """Sixteen bits of all that firmware assumes of a task, so that a stale one is refused."""
    assumed: list[object] = [interface.period_s, [(s.name, s.unit) for s in interface.signals]]
    for command in interface.commands:
        assumed += [command.name, command.unit, command.span, command.safe]
    return _crc(json.dumps(assumed).encode())


@dataclass(frozen=True)
class Protocol:
    """Raises InputError if the period is too long for the firmware's clock."""

    interface: Interface  # with the signals that are only watched, after the task's own
    watched: tuple[Signal, ...]

    @classmethod
    def of(cls, source: Policy | Task) -> Self:
        wide = on_the_wire(source) if isinstance(source, Policy) else source.rig_interface
        return cls(wide, wide.signals[len(source.interface.signals) :])

    def __post_init__(self) -> None:
        if self.interface.period_s > (longest_s := _LONGEST_WATCHDOG_S / TIMEOUT_PERIODS):
            raise InputError(
                f"the firmware keeps periods of up to {longest_s:g} s, not "
                f"{self.interface.period_s:g} s; export the header alone, with -o NAME.h"
            )

    @property
    def tag(self) -> int:
        return interface_tag(self.interface)

    @property
    def sizes(self) -> dict[str, int]:
        """Of each kind of frame, before COBS."""
        interface = self.interface
        fields = {"sample": 5 + 4 * len(interface.signals)}
        if interface.references:
            fields["guided"] = 5 + 4 * len(interface.observed)
        fields |= {"command": 4 + 4 * len(interface.commands), "arm": 0, "disarm": 0}
        return {kind: _ENVELOPE_BYTES + size for kind, size in fields.items()}

    @property
    def baud(self) -> int:
        """The slowest at which a sample and its answer take half a period; or else the fastest."""
        bits = 10 * (self.sizes["sample"] + self.sizes["command"] + 2 * _STUFFING_BYTES)
        enough = (baud for baud in _BAUD_RATES if bits / baud <= self.interface.period_s / 2)
        return next(enough, _BAUD_RATES[-1])

    @property
    def period_us(self) -> int:
        return round(self.interface.period_s * 1e6)

    @property
    def dwell_periods(self) -> int:
        return dwell_samples(self.interface.period_s)

    def watchdog_us(self, watchdog_s: float | None = None) -> int:
        if watchdog_s is None:
            return TIMEOUT_PERIODS * self.period_us
        if not 2 * self.interface.period_s <= watchdog_s <= _LONGEST_WATCHDOG_S:
            raise InputError(
                f"the watchdog's time must be from two periods, {2 * self.interface.period_s:g} s, "
                f"to {_LONGEST_WATCHDOG_S} s, not {watchdog_s:g} s"
            )
        return max(round(watchdog_s * 1e6), 2 * self.period_us)

    def start(self, kind: str) -> bytes:
        return KINDS[kind].encode() + self.tag.to_bytes(2, "little")

    def fixed_frame(self, kind: str) -> bytes:
        """As it goes out."""
        start = self.start(kind)
        return cobs.encode(start + _crc(start).to_bytes(2, "little")) + b"\0"

    def rig_file(self, port: str = "/dev/ttyACM0", *, with_references: bool = False) -> str:
        interface = self.interface
        is_guided = with_references and interface.references
        kind, signals = (
            ("guided", interface.observed) if is_guided else ("sample", interface.signals)
        )
        names = [item.name for item in (*interface.observed, *interface.commands)]
        count, armed = (_unused(wanted, names) for wanted in ("count", "armed"))
        frame = {"kind": kind, "signals": signals, "count": count, "armed": armed}
        return render("rig.toml.j2", protocol=self, port=port, **frame)


def _crc(data: bytes) -> int:
    """CRC-16/CCITT-FALSE."""
    return binascii.crc_hqx(data, 0xFFFF)


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
