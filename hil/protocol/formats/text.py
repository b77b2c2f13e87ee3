"""Lines of text: samples in columns or as name:value pairs, and commands from a template."""

import math
import re
from array import array
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field as Bounds
from pydantic import model_validator

from ....controller import InputError
from ....controller.support import Flag, Whole, unknown, within
from ...safety import float32
from ...transport import Tally
from ..codec import POLL, Codec, Field, Format, Frame, Plan, quoted
from ..counter import COUNTER_NAME, Counter
from ..wiring import Occasion

MAX_LINE_BYTES = 4096
# Stricter than float(), which takes 1_0. An Arduino prints "ovf" for a number beyond 2**32.
_NUMBER = rb"([+-]?+(?:(?:\d++(?:\.\d*+)?+|\.\d++)(?:[eE][+-]?\d++)?+|(?i:nan|infinity|inf|ovf)))"
_BLANKS = rb"[ \t]*+"
_ANY_SEPARATOR = rb"(?:[ \t]*+,[ \t]*+|[ \t]++)"
_TEMPLATE = re.compile(r"([^{}]*+)\{command(?::(\+?(?:0\d)?)(?:d|\.(\d)f))?\}([^{}]*+)")


class Text(Format):
    columns: Annotated[tuple[str, ...], Bounds(min_length=1, max_length=256)] | None = None
    pairs: Flag = False
    separator: Annotated[str, Bounds(pattern=r"^[^0-9A-Za-z.+-]$")] | None = None
    prefix: str = ""
    counter: str | None = None
    counter_bits: Annotated[Whole, Bounds(ge=1, le=64)] = 32
    command: str = "{command}"

    def codecs(self, plan: Plan) -> tuple[Codec, Codec]:
        if plan.wiring.command.to or plan.wiring.command.beside:
            raise InputError("command: a text line has no fields; write it out in text.command")
        if self.separator == "\n" and not plan.wiring.send.poll:
            raise InputError("text.separator: values on lines of their own need send.poll")
        return (_Pairs if self.pairs else _Columns)(self, plan), _Commands(self.command, plan)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.pairs and (self.columns or self.separator):
            raise InputError("pairs take no columns and no separator")
        return self


FORMAT = Text


def decimal(value: float) -> str:
    """The fewest digits that give the float32 back, and no exponent: `parseFloat` reads none."""
    text = f"{value:.6g}"
    if "e" not in text and array("f", (float(text),))[0] == value:  # much faster, and usual
        return text
    return np.format_float_positional(np.float32(float32(value)), trim="-")


def _numbers(texts: Sequence[bytes]) -> tuple[float, ...]:
    try:
        return tuple(map(float, texts))
    except ValueError:
        return tuple(float(text.lower().replace(b"ovf", b"inf")) for text in texts)


def _line(text: Any) -> bytes:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"should be a line of text, not {text!r:.40}")
    return text.encode() + b"\n" * (text[-1] not in "\r\n")


class _Lines(Codec):
    fresh_start = b"\n"
    _expected: str

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._unfinished = b""

    def decode(self, data: bytes) -> list[Frame]:
        lines = (self._unfinished + data).replace(b"\r", b"\n").split(b"\n")
        # Enough of an endless line is kept to know that it is too long.
        self._unfinished = lines.pop()[: MAX_LINE_BYTES + 1]
        frames = []
        for line in lines:
            if len(line) > MAX_LINE_BYTES:
                self._reject(line)
            elif (line := line.strip()) and (frame := self._parse(line)):
                frames.append(frame)
        return frames

    def restart(self) -> None:
        self._unfinished = b""

    def hint(self) -> str:
        return self._complaint(self._unfinished) if self._unfinished else ""

    def _parse(self, line: bytes) -> Frame | None:
        raise NotImplementedError

    def _reject(self, line: bytes) -> None:
        self._tally.reject(self._complaint(line))

    def _complaint(self, seen: bytes) -> str:
        return (
            f"each line must hold {self._expected} and end in a newline, but the port gave "
            f"{quoted(seen)}; check the format and the baud rate"
        )


class _Samples(_Lines):
    def __init__(self, text: Text, plan: Plan) -> None:
        super().__init__(plan.tally)
        self.fields = [Field(origin) for origin in plan.origins]
        self._text = text
        self._origins = plan.origins
        self._printed: Sequence[bytes | None] = [None] * len(plan.origins)
        self._counter = (
            Counter(text.counter, 2**text.counter_bits, plan.tally) if text.counter else None
        )

    def printed_steps(self) -> Sequence[float]:
        """Only a fixed format ends a number in 0: 0.03 may be exact, but not beside 0.10."""
        decimals = [re.fullmatch(rb"[^.]*\.(\d\d+)", text or b"") for text in self._printed]
        fixed = {len(found[1]) for found in decimals if found and found[1].endswith(b"0")}
        counts = [len(found[1]) if found else 0 for found in decimals[: len(self.fields)]]
        return [10.0**-count if count in fixed else math.inf for count in counts]

    def _texts(self, raws: Sequence[float]) -> dict[str, str]:
        texts = dict(zip(self._origins, map(decimal, raws), strict=True))
        if self._counter and self._text.counter:
            texts[self._text.counter] = str(self._counter.advance())
        return texts


class _Columns(_Samples):
    """A line must have just these columns: a cut or a run-on line would shift them."""

    def __init__(self, text: Text, plan: Plan) -> None:
        super().__init__(text, plan)
        self._columns = text.columns or tuple(dict.fromkeys(plan.origins))
        wanted = [*plan.origins, *filter(None, [text.counter])]
        for name in wanted:
            if name not in self._columns:
                raise InputError(f"text.columns: {unknown('column', name, self._columns)}")
            if self._columns.count(name) > 1:
                raise InputError(f"text.columns: {name!r} is there twice")
        if not text.counter:
            unused = (name for name in self._columns if name not in wanted)
            self.unchecked = [*filter(COUNTER_NAME.search, unused)]
        if text.separator is None:
            separator, other = _ANY_SEPARATOR, rb"[!-+\--~]++"
        else:
            mark = re.escape(text.separator.encode())
            blanks = b"" if text.separator == " " else b" *+"
            separator, other = blanks + mark + b" *+", b"[^%b]*+" % mark
        cells = separator.join(_NUMBER if name in wanted else other for name in self._columns)
        prefix = re.escape(text.prefix.lstrip().encode())
        self._pattern = re.compile(b"%b%b%b%b?" % (prefix, _BLANKS, cells, b"(?:%b)" % separator))
        groups = [name for name in self._columns if name in wanted]
        self._order = [] if groups == wanted else [groups.index(name) for name in wanted]
        self._expected = f"{text.prefix}{', '.join(self._columns)}"
        self._lines: list[bytes] = []

    def encode(self, raws: Sequence[float]) -> list[bytes]:
        texts = self._texts(raws)
        cells = (self._text.separator or ",").join(texts.get(name, "0") for name in self._columns)
        return [f"{self._text.prefix}{cells}\n".encode()]

    def restart(self) -> None:
        super().restart()
        self._lines = []

    def _parse(self, line: bytes) -> Frame | None:
        if self._text.separator == "\n":
            self._lines.append(line)
            if len(self._lines) < len(self._columns):
                return None
            line, self._lines = b"\n".join(self._lines), []
        if not (found := self._pattern.fullmatch(line)):
            return self._reject(line)
        texts = found.groups()
        self._printed = texts = [texts[index] for index in self._order] if self._order else texts
        numbers = _numbers(texts)
        if self._counter:
            return numbers[:-1] if self._counter.accepts(numbers[-1]) else None
        return numbers


class _Pairs(_Samples):
    """A line may hold any of the names, and other text too."""

    def __init__(self, text: Text, plan: Plan) -> None:
        super().__init__(text, plan)
        self._names = [name.encode() for name in plan.origins]
        self._counter_name = (text.counter or "").encode()
        names = b"|".join(map(re.escape, filter(None, [*self._names, self._counter_name])))
        # The number must end cleanly: "0,5" has a decimal comma, and "1x:2" lost its line end.
        self._pattern = re.compile(
            rb'(?<![\w.-])(%b)"?%b[:=]%b(?:%b(?=$|[\s;|}]|,(?!\d)))?'
            % (names, _BLANKS, _BLANKS, _NUMBER)
        )
        self._expected = text.prefix + " or ".join(f"{name}:NUMBER" for name in plan.origins)

    def encode(self, raws: Sequence[float]) -> list[bytes]:
        pairs = ",".join(f"{name}:{text}" for name, text in self._texts(raws).items())
        return [f"{self._text.prefix}{pairs}\n".encode()]

    def _parse(self, line: bytes) -> Frame | None:
        pairs = self._pattern.findall(line)
        texts = dict(pairs)
        is_ours = pairs and line.startswith(self._text.prefix.lstrip().encode())
        if not is_ours or len(texts) < len(pairs) or not all(texts.values()):
            return self._reject(line)
        values = dict(zip(texts, _numbers(list(texts.values())), strict=True))
        if self._counter and self._counter_name not in values:
            return self._reject(line)
        if self._counter and not self._counter.accepts(values[self._counter_name]):
            return None
        self._printed = [*map(texts.get, self._names)]
        return tuple(map(values.get, self._names))


class _Commands(_Lines):
    def __init__(self, template: str, plan: Plan) -> None:
        super().__init__(plan.tally)
        if not (parts := _TEMPLATE.fullmatch(template)):
            raise InputError(
                "text.command: should hold one of {command}, {command:d} or {command:.2f}, and no "
                f"other braces, not {template!r:.60}"
            )
        self._before, padding, decimals, after = parts.groups()
        self._after = after + "\n" * (template[-1] not in "\r\n")
        self._form = None if padding is None else f"{padding}.{decimals or 0}f"
        self.fields = [Field("text.command", step=10.0 ** -int(decimals or 0) if self._form else 0)]
        ends = (re.escape(end.strip().encode()) for end in (self._before, after))
        self._pattern = re.compile((_BLANKS + _NUMBER + _BLANKS).join(ends) + b",?")
        self._expected = repr(template)
        self._fixed: dict[Occasion, list[bytes]] = {}
        for occasion, texts in plan.wiring.send.messages.items():
            with within(f"send.{occasion}"):
                self._fixed[occasion] = [_line(text) for text in texts]
        self._known: dict[bytes, Frame | None] = {
            line.strip(): None for lines in self._fixed.values() for line in lines
        }
        self._known |= {line.strip(): POLL for line in self._fixed["poll"][-1:]}

    def encode(self, raws: Sequence[float]) -> list[bytes]:
        number = format(raws[0], self._form) if self._form else decimal(raws[0])
        return [f"{self._before}{number}{self._after}".encode()]

    def fixed(self, occasion: Occasion) -> list[bytes]:
        return self._fixed[occasion]

    def _parse(self, line: bytes) -> Frame | None:
        if line in self._known:
            return self._known[line]
        found = self._pattern.fullmatch(line)
        return _numbers(found.groups()) if found else self._reject(line)
