"""Commands as lines of text, written from a template."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from .....controller import InputError
from .....controller.support import unknown, within
from ...codec import POLL, Field, Frame, Plan
from ...packing import Assembler
from ...wiring import Occasion
from .lines import BLANKS, NUMBER, Lines, decimal, numbers_in

_PLACEHOLDER = re.compile(r"\{(\w++)(?::(\+?(?:0\d)?)(?:d|\.(\d)f))?\}", re.ASCII)


class _Placeholder(NamedTuple):
    command: int  # its index
    form: str | None  # None for the fewest digits that give it back
    step: float
    after: str  # the text up to the next one


class Commands(Lines):
    """A template may have several lines, which are written at once."""

    def __init__(self, template: str | None, plan: Plan) -> None:
        super().__init__(plan.tally)
        names = [*plan.targets]
        if template is None:
            template = ",".join(f"{{{name}}}" for name in names)
        whole = template + "\n" * (not template.endswith(("\r", "\n")))
        with within("text.command"):
            self._before, self._placeholders = _parse_template(whole, names)
            _require_each_once(self._placeholders, names)
        self.fields = [Field("text.command", step=item.step) for item in sorted(self._placeholders)]
        self._expected = f"{len(names)} commands, as in " * (len(names) > 1) + f"{template!r},"
        self._fixed: dict[Occasion, list[bytes]] = {}
        for occasion, texts in plan.wiring.send.messages.items():
            with within(f"send.{occasion}"):
                self._fixed[occasion] = [_line(text) for text in texts]
        self._known: dict[bytes, Frame | None] = {
            line.strip(): None for lines in self._fixed.values() for line in lines
        }
        self._lines: list[tuple[re.Pattern[bytes], list[int]]] = []
        for line in re.split("[\r\n]", whole):
            before, placeholders = _parse_template(line, names)
            if placeholders:
                texts = before, *(item.after for item in placeholders)
                parts = (re.escape(text.strip().encode()) for text in texts)
                pattern = re.compile((BLANKS + NUMBER + BLANKS).join(parts) + b",?")
                self._lines.append((pattern, [item.command for item in placeholders]))
            else:
                self._known[line.strip().encode()] = None
        self._known |= {line.strip(): POLL for line in self._fixed["poll"][-1:]}
        self._assembler, self._due = Assembler(plan, len(self._lines)), 0

    def encode(self, raws: Sequence[float]) -> list[bytes]:
        text = self._before
        for index, form, _, after in self._placeholders:
            text += (format(raws[index], form) if form else decimal(raws[index])) + after
        return [text.encode()]

    def fixed(self, occasion: Occasion) -> list[bytes]:
        return self._fixed[occasion]

    def _parse(self, line: bytes) -> Frame | None:
        if line in self._known:
            return self._known[line]
        for index in (self._due, *range(len(self._lines))):  # lines may look alike
            pattern, indices = self._lines[index]
            if found := pattern.fullmatch(line):
                self._due = (index + 1) % len(self._lines)
                raws = zip(indices, numbers_in(found.groups()), strict=True)
                return self._assembler.take(index, dict(raws))
        return self._reject(line)


def _parse_template(template: str, names: list[str]) -> tuple[str, list[_Placeholder]]:
    """The text before the first placeholder, and each of those."""
    if re.search("[{}]", _PLACEHOLDER.sub("", template)):
        name = "command" if len(names) == 1 else names[0]
        raise InputError(
            f"should hold one of {{{name}}}, {{{name}:d}} or {{{name}:.2f}} for each command, and "
            f"no other braces, not {template.rstrip()!r:.60}"
        )
    indices = {name: index for index, name in enumerate(names)}
    indices |= {"command": 0} if len(names) == 1 else {}
    (before, *parts), placeholders = _PLACEHOLDER.split(template), []
    for at in range(0, len(parts), 4):
        name, padding, decimals, after = parts[at : at + 4]
        if name not in indices:
            raise unknown("command", name, indices)
        form = None if padding is None else f"{padding}.{decimals or 0}f"
        step = 10.0 ** -int(decimals or 0) if form else 0
        placeholders.append(_Placeholder(indices[name], form, step, after))
    return before, placeholders


def _require_each_once(placeholders: list[_Placeholder], names: list[str]) -> None:
    for index, name in enumerate(names):
        if (count := sum(item.command == index for item in placeholders)) != 1:
            raise InputError(f"should hold {{{name}}} once, not {count} times")
    for one, other in pairwise(placeholders):
        if not (one.after.strip("0123456789.") or (other.form or "").startswith("+")):
            raise InputError(
                f"{names[one.command]} and {names[other.command]} would run together; put a comma "
                "or a space between them"
            )


def _line(text: Any) -> bytes:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"should be a line of text, not {text!r:.40}")
    return text.encode() + b"\n" * (text[-1] not in "\r\n")
