"""Samples and commands as signals of CAN messages."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, Self

import can
from pydantic import Field, model_validator

from .....controller import InputError
from .....controller.support import Flag, Model, Number, Whole, within
from ...codec import Codec, Frame, Plan
from ...packing import Assembler, Slot, packets_for
from ...wiring import Hex, Occasion
from .messages import BusMessage, Catalogue, field_of


class Samples(Codec):
    """A frame carries those of the signals that are in its message, and on its multiplexed page."""

    def __init__(self, catalogue: Catalogue, plan: Plan) -> None:
        with within("signals"):
            found = [catalogue.find(path) for path in plan.origins]
            self._messages = _by_id(message for message, _ in found)
            self.fields = [field_of(message.definition, signal) for message, signal in found]
        self._wanted = [(message, signal.name) for message, signal in found]
        self._frames: list[tuple[BusMessage, dict[str, float]]] = []
        for message in self._messages.values():
            pages = [message.page_of(name) for owner, name in self._wanted if owner is message]
            pages = [page for at, page in enumerate(pages) if page and page not in pages[:at]]
            used = [name for owner, name in self._wanted if owner is message]
            self.unchecked = [*self.unchecked, *message.unchecked(used)]
            for page in pages or [{}]:
                self._frames.append((message, message.resting() | page))
        self._unheard = set(self._messages)
        self._other_frames = 0

    def encode(self, raws: Sequence[float]) -> list[can.Message]:
        values = list(zip(self._wanted, raws, strict=True))
        return [
            message.pack(rest | {name: raw for (owner, name), raw in values if owner is message})
            for message, rest in self._frames
        ]

    def decode(self, data: list[can.Message]) -> list[Frame]:
        frames = []
        for frame in data:
            message = self._messages.get((frame.arbitration_id, frame.is_extended_id))
            if message is None or frame.is_remote_frame:
                self._other_frames += 1
                continue
            self._unheard.discard(message.key)
            raws = message.unpack(bytes(frame.data)) or {}
            values = [raws.get(name) if owner is message else None for owner, name in self._wanted]
            if any(value is not None for value in values):
                frames.append(tuple(values))
        return frames

    def hint(self) -> str:
        if not self._unheard:
            return ""
        if len(self._unheard) == len(self._messages) and not self._other_frames:
            return "the bus is silent; check the channel, the bit rate and the termination"
        names = (f"{self._messages[key].name} (ID 0x{key[0]:X})" for key in sorted(self._unheard))
        return f"the bus is alive, but never carried {' or '.join(names)}"


class _Fixed(Model):
    """A message of the DBC with values for its signals; or a bare frame."""

    message: str | None = None
    values: dict[str, Number | str] = {}
    id: Annotated[Whole, Field(ge=0, lt=2**29)] | None = None
    extended: Flag = False
    data: Annotated[Hex, Field(max_length=8)] = b""
    remote: Flag = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        keys = self.model_fields_set - {"remote"}
        if not (self.message and keys <= {"message", "values"}):
            if self.id is None or not keys <= {"id", "extended", "data"}:
                raise InputError("give either message and values, or id and data")
            if self.id >= 2**11 and not self.extended:
                raise InputError("an id of more than 11 bits needs extended = true")
        return self


class Commands(Codec):
    def __init__(self, catalogue: Catalogue, plan: Plan) -> None:
        send, slots, messages = plan.wiring.send, [], []
        if send.is_polled_by_command:
            raise InputError('send.poll: "command" is for serial rigs')
        self.fields = []
        for name, target in plan.targets.items():
            key = plan.key_of(name)
            if target.to is None:
                raise InputError(f'{key}.to: this key is required, as in to = "Message.Signal"')
            with within(key):
                message, signal = catalogue.find(target.to)
                self.fields = [*self.fields, field_of(message.definition, signal)]
                messages.append(message)
                self._messages = _by_id(messages)
                fixed = message.raws_for(target.beside) | message.page_of(signal.name)
                message.check(message.resting() | fixed)
            slots.append(Slot(name, message, signal.name, fixed))
        self._packets = packets_for(slots)
        self._assembler = Assembler(plan, len(self._packets))
        self._frames: list[tuple[BusMessage, dict[str, float]]] = []
        for packet in self._packets:
            message = messages[next(iter(packet.carried.values()))]
            self._frames.append((message, message.resting()))
            self.unchecked = [*self.unchecked, *message.unchecked([*packet.fixed, *packet.carried])]
        self._fixed: dict[Occasion, list[Callable[[], can.Message]]] = {}
        for occasion, items in send.messages.items():
            with within(f"send.{occasion}"):
                self._fixed[occasion] = [self._maker(catalogue, item, occasion) for item in items]

    def encode(self, raws: Sequence[float]) -> list[can.Message]:
        frames = zip(self._frames, self._packets, strict=True)
        return [message.pack(rest | packet.values(raws)) for (message, rest), packet in frames]

    def decode(self, data: list[can.Message]) -> list[Frame]:
        frames = []
        for frame in data:
            message = self._messages.get((frame.arbitration_id, frame.is_extended_id))
            if message and not frame.is_remote_frame:
                raws = message.unpack(bytes(frame.data)) or {}
                frames.append(self._assembler.take_matching(self._packets, message, raws))
        return [frame for frame in frames if frame]

    def fixed(self, occasion: Occasion) -> list[can.Message]:
        return [make() for make in self._fixed[occasion]]

    def _maker(self, catalogue: Catalogue, item: Any, when: Occasion) -> Callable[[], can.Message]:
        given = _Fixed.parse(item)
        message = catalogue.message(given.message) if given.message else None
        key = message.key if message else (given.id or 0, given.extended)
        if key in self._messages and when in ("poll", "on_open") and not given.remote:
            raise InputError("this is sent without --arm, so it cannot be the command's message")
        if message and not given.remote:
            raws = message.resting() | message.raws_for(given.values)
            message.check(raws)
            unchecked = message.unchecked(given.values)
            if when == "on_stop":
                self.unfilled_on_stop = [*self.unfilled_on_stop, *unchecked]
            self.unchecked = [*self.unchecked, *unchecked]
            return lambda: message.pack(raws)
        frame = can.Message(
            arbitration_id=key[0],
            is_extended_id=key[1],
            is_remote_frame=given.remote,
            dlc=min(message.definition.length, 8) if message else len(given.data),
            data=given.data,
        )
        return lambda: frame


def _by_id(messages: Iterable[BusMessage]) -> dict[tuple[int, bool], BusMessage]:
    by_id = {}
    for message in messages:
        if by_id.setdefault(message.key, message) is not message:
            raise InputError("two of these messages have the same ID")
    return by_id
