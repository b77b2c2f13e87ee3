"""The command's frame, and the fixed messages that share its wire."""

from collections.abc import Sequence
from typing import Any

from .....controller import InputError
from .....controller.support import within
from ...codec import POLL, Field, Frame, Plan
from ...wiring import Occasion, hex_bytes
from .frames import Frames
from .layout import ByteOrder, CommandLayout


class Commands(Frames):
    """With a direction field, the command's own field holds its magnitude."""

    def __init__(self, layout: CommandLayout, order: ByteOrder, plan: Plan) -> None:
        target = plan.wiring.command
        spoken_for = (layout.counter, layout.direction, *target.beside)
        free = [member.name for member in layout.fields if member.name not in spoken_for]
        if target.to not in free and (target.to or len(free) != 1):
            raise InputError(f"command.to: name the command's field, one of: {', '.join(free)}")
        with within("binary.command"):
            names = [target.to or free[0], *filter(None, [layout.direction])]
            super().__init__(layout, order, names, plan)
        self._has_direction = layout.direction is not None
        if self._has_direction:
            size = self.fields[0]
            self.fields = [Field(size.name, -size.high, size.high, size.step)]
        for name, value in target.beside.items():
            with within(f"command.beside.{name}"):
                field = layout.fields[layout.index(name)].field
                self._defaults[layout.index(name)] = _fitted(value, field)
        self._fixed: dict[Occasion, list[bytes]] = {}
        for occasion, texts in plan.wiring.send.messages.items():
            with within(f"send.{occasion}"):
                self._fixed[occasion] = [packet for text in texts if (packet := hex_bytes(text))]
        self._known = {packet: None for packets in self._fixed.values() for packet in packets}
        self._known |= dict.fromkeys(self._fixed["poll"][-1:], POLL)

    def encode(self, raws: Sequence[float]) -> list[bytes]:
        return super().encode((abs(raws[0]), raws[0] < 0) if self._has_direction else raws)

    def fixed(self, occasion: Occasion) -> list[bytes]:
        return self._fixed[occasion]

    def _unpack(self, frame: bytes) -> Frame | None:
        values: Any = super()._unpack(frame)
        if values and self._has_direction:
            return (-values[0] if values[1] else values[0],)
        return values


def _fitted(value: float | str, field: Field) -> float:
    if isinstance(value, str) or not field.low <= value <= field.high or field.step * value % 1:
        kind = "whole number" if field.step else "number"
        raise InputError(f"should be a {kind} from {field.low:g} to {field.high:g}")
    return int(value) if field.step else value
