"""An open wire, in the task's units: a port, a format's codecs, and a conversion for each value."""

import math
import time
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from ...controller import InputError, Interface
from ...controller.support import within
from ..safety import float32
from ..transport import Congested, Port, Tally
from .codec import POLL, Field, Format, Frame, Plan
from .conversion import AngleConversion, CommandConversion, SignalConversion
from .replies import Replies
from .sources import channels_of, sources_of, table_of
from .wiring import Occasion, Source, Wiring


class Link:
    """Making one checks the wiring against the task, and raises InputError. `open` then connects.

    A sample holds the task's signals, the watched values, then any references that the rig sends.
    Whatever reads or writes raises Stop if the wire breaks, and none waits without bound.
    """

    port: Port

    def __init__(self, interface: Interface, format: Format, wiring: Wiring, folder: Path) -> None:
        self.wiring = wiring
        self.is_broadcast = format.is_broadcast
        self.is_polled = (
            bool(wiring.send.poll) and not format.is_broadcast
        ) or format.is_always_polled
        self.tally = Tally()
        self.read_s = math.inf  # when the port was last emptied of samples
        sources = sources_of(interface, wiring, format.is_broadcast)
        self._format = format
        self._observed = {signal.name: signal for signal in interface.observed}
        self._constants = [source.constant for source in sources.values()]
        wired = {name: source for name, source in sources.items() if source.constant is None}
        origins = [source.origin or name for name, source in wired.items()]
        owners = {origins[i]: i for i, name in enumerate(wired) if name not in wiring.watch}
        self._writers = [owners.get(origin, i) for i, origin in enumerate(origins)]
        units = [self._unit_of(name, source) for name, source in wired.items()]
        targets = wiring.targets(interface.command_names)
        self._plan = Plan(origins, units, targets, wiring, folder, self.tally)
        self._sample_codec, self._command_codec = format.codecs(self._plan)
        self._signals: list[SignalConversion] = []
        for (name, source), field in zip(wired.items(), self._sample_codec.fields, strict=True):
            with within(f"{table_of(name, wiring)}.{name}"):
                self._signals.append(self._conversion(name, source, field))
        turns = {name: item.wrap for name, item in zip(wired, self._signals, strict=True)}
        self.channels = channels_of(interface, wiring, sources, turns)
        self._commands: list[CommandConversion] = []
        for command, field in zip(interface.commands, self._command_codec.fields, strict=True):
            with within(self._plan.key_of(command.name)):
                target = targets[command.name]
                self._commands.append(CommandConversion(field, target, command, self.tally))
        self._is_plain = wired == sources and all(item.changes_nothing for item in self._signals)
        self._was_cut = False
        self._replies: Replies | None = None
        self._is_polled_by_command = wiring.send.is_polled_by_command
        self.on_close: Callable[[], None] = lambda: None

    @property
    def unchecked(self) -> list[str]:
        """Fields that look like a counter or a checksum, which the rig file does not name."""
        return list(dict.fromkeys([*self._sample_codec.unchecked, *self._command_codec.unchecked]))

    @property
    def rounded_safe_values(self) -> dict[str, float]:
        """By command: what the wire carries for a safe value that lies between two of its codes."""
        rounded = zip(self._plan.targets, self._commands, strict=True)
        return {name: item.rounded_safe for name, item in rounded if item.rounded_safe is not None}

    @property
    def requests_per_sample(self) -> int:
        return max(len(self._command_codec.fixed("poll")), 1)

    def require_a_whole_stop_message(self) -> None:
        """Raises InputError if the rig might take commands, and then ignore the order to stop."""
        if names := self._command_codec.unfilled_on_stop:
            raise InputError(
                f"send.on_stop may be ignored without {' and '.join(names)}, so it cannot be "
                "armed; name each in [can.messages], or give it a fixed number in values"
            )

    def open(self, port: str | None, timeout_s: float) -> "Link":
        self.port = self._format.open(self._plan, port, timeout_s)
        return self

    def close(self) -> None:
        self.port.close()
        self.on_close()

    # The host's end.

    def match_replies(self, patience_s: float) -> Replies:
        """From now on, only what is known to answer the last poll is received."""
        if self._replies is None:
            self._replies = Replies(self._sample_codec, self.tally)
            self.port = self._format.for_polling(self.port, self._plan, patience_s)
        return self._replies

    def receive_samples(self, wait_s: float) -> list[Frame]:
        """Every good frame that has arrived, oldest first, as float32 holds it."""
        data, self.read_s = self.port.read(wait_s), time.perf_counter()
        if self._replies:
            frames: list[Any] = self._replies.take(data, self.read_s)
        else:
            frames = self._sample_codec.decode(data) if data else []
        for index, raws in enumerate(frames):
            is_plain = self._is_plain and None not in raws
            frames[index] = tuple(array("f", raws)) if is_plain else self._read(raws)
        return frames

    def send_commands(self, commands: Sequence[float]) -> None:
        """One step's, in the task's order."""
        raws = [*map(CommandConversion.write, self._commands, commands)]
        self._write(self._command_codec.encode(raws))
        if self._replies and not (self._format.tells_answers_apart or self._is_polled_by_command):
            self._replies.note_commands()

    def send_fixed(self, occasion: Occasion) -> None:
        packets = self._command_codec.fixed(occasion)
        self._write(packets)
        if self._replies and not self._format.tells_answers_apart and occasion != "poll":
            self._replies.note_messages(len(packets))

    def flush(self) -> None:
        """Drop all that has arrived, so that the next byte begins the reply to a poll."""
        self.receive_samples(0.0)
        if self._replies:
            self._replies.note_poll()
        self._sample_codec.restart()

    def printed_steps(self) -> list[float]:
        """As a codec's, for each value of a sample, in the task's units."""
        steps = zip(self._signals, self._sample_codec.printed_steps(), strict=True)
        scaled = (signal.size_of(step) for signal, step in steps)
        return [next(scaled) if constant is None else math.inf for constant in self._constants]

    def hint(self, since_s: float) -> str:
        """What the traffic since then suggests is wrong."""
        is_recent = self.tally.complained_s > since_s
        return self.tally.complaint if is_recent else self._sample_codec.hint()

    def baud_rate_hint(self, period_s: float) -> str:
        """If the line is too slow for the period. That is not refused: native USB ignores it."""
        needed_s = self._format.exchange_s(self._sample_codec, self._command_codec, self._plan)
        if needed_s <= period_s:
            return ""
        return (
            f"at {self.wiring.serial.baud} baud a period's requests and replies take "
            f"{needed_s * 1e3:.3g} ms, plus the device's own time; raise the baud rate, or set a "
            f"longer period_s, such as {1.5 * needed_s:.2g}, in a copy of the task"
        )

    # The rig's end.

    def receive_commands(self, wait_s: float) -> list[tuple[float, ...] | None]:
        """Each step's, oldest first, with None for a poll. One bad command spoils its step."""
        data, steps = self.port.read(wait_s), []
        frames: list[Any] = self._command_codec.decode(data) if data else []
        with suppress(Congested):  # as on a real wire, what nobody reads is lost
            for answer in self._command_codec.answers():
                self.port.write(answer)
        for raws in frames:
            if raws == POLL:
                steps.append(None)
            elif None not in (step := tuple(map(CommandConversion.read, self._commands, raws))):
                steps.append(step)
        return steps

    def sample_packets(self, sample: Sequence[float]) -> list[Any]:
        """Of the signals, then the references. Watched values are given as the guard wants them.

        Nothing, if a NaN cannot be sent.
        """
        given = dict(zip(self._observed, sample, strict=False))
        values = [given.get(channel.name, sum(channel.ready) / 2) for channel in self.channels]
        wired = [value for value, held in zip(values, self._constants, strict=True) if held is None]
        raws = [signal.write(value) for signal, value in zip(self._signals, wired, strict=True)]
        raws = [raws[index] for index in self._writers]  # a watch may read a signal's field
        fields = self._sample_codec.fields
        if any(field.step and raw != raw for field, raw in zip(fields, raws, strict=True)):
            return []
        return self._sample_codec.encode(raws)

    def _unit_of(self, name: str, source: Source) -> str | None:
        if source.scale is not None or name not in self._observed:
            return None
        return source.unit or self._observed[name].unit

    def _conversion(self, name: str, source: Source, field: Field) -> SignalConversion:
        if (signal := self._observed.get(name)) is None:
            return SignalConversion(field, source, None, self.tally)
        if signal.wrap:
            return AngleConversion(field, source, signal, self.tally)
        return SignalConversion(field, source, signal.unit, self.tally, bool(signal.categories))

    def _read(self, raws: Frame) -> Frame:
        read = (
            None if raw is None else signal.read(raw)
            for signal, raw in zip(self._signals, raws, strict=True)
        )
        values = (next(read) if constant is None else constant for constant in self._constants)
        return tuple([None if value is None else float32(value) for value in values])

    def _write(self, packets: list[Any]) -> None:
        try:
            # After half of "-3", a bare "0" would make "-30".
            if self._was_cut and self._command_codec.fresh_start:
                self.port.write(self._command_codec.fresh_start)
            self._was_cut = False
            for packet in packets:
                self.port.write(packet)
        except Congested:
            self._was_cut = True
            raise


class Connection(Protocol):
    """Where a link leads."""

    def link(self, interface: Interface) -> Link:
        """Not open. Raises InputError if it does not fit the task."""
        ...

    def open(self, interface: Interface, timeout_s: float) -> Link:
        """Raises InputError."""
        ...
