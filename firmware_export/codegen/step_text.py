"""The statements of a header's integer step: derived inputs, tables, and the head."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from textwrap import indent

from ...controller import Policy
from ...controller.interface import TOP_COUNT
from ...controller.policy import InputKind, Program, ProgramInput
from .bounded import Bounded, constant
from .lookups import Lookup, Lookups
from .steering import allowed_counts


class Step:
    """It follows `controller/program`, but leaves out whatever cannot change a decision.

    In its `lines`, the count of the signal or input at place i is `n<i>`.
    """

    def __init__(self, policy: Policy, lookups: Lookups) -> None:
        self.lines: list[str] = []
        self._policy, self._program, self._lookups = policy, policy.program(), lookups
        self._counts: dict[int, Bounded] = {}
        self._fields: dict[str, tuple[str, int]] = {}
        self._sense()
        self.lines.append("")
        command = self._hold(self._read_head())
        if "command" in self._fields:
            self.lines.append(f"state->command = {command};")
        uses = Counter(re.findall(r"\w+", re.sub(r"/\*.*", "", "\n".join(self.lines))))
        # An axis that has one cell within the limits does not read its count.
        self.lines += [f"(void){count};" for count in self._counts.values() if uses[count.text] < 2]
        self.lines.append(f"return {command};")

    @property
    def fields(self) -> list[tuple[str, str, int]]:
        """Of the state: each type, name, and value after a reset. The widest come first."""
        fields = [(c_type, name, start) for name, (c_type, start) in self._fields.items()]
        return sorted(fields, key=lambda field: ["int32_t", "int16_t", "uint8_t"].index(field[0]))

    def _field(self, c_type: str, name: str, start: int = 0) -> str:
        self._fields[name] = c_type, start
        return f"state->{name}"

    def _last_command(self) -> Bounded:
        program = self._program
        field = self._field("int16_t", "command", program.safe)
        return Bounded(field, program.lowest, program.highest)

    def _let(self, name: str, value: Bounded) -> Bounded:
        self.lines.append(value.declared(name))
        return value.named(name)

    def _clamp(self, name: str, value: Bounded, low: int, high: int) -> Bounded:
        held = value.clamped(low, high)
        return value if held == value else self._let(name, held)

    def _block(self, lookup: Lookup, statement: str) -> None:
        self.lines += ["{", indent("\n".join([*lookup.locating, statement]), "    "), "}"]

    def _look_up(self, name: str, lookup: Lookup) -> Bounded:
        self.lines.append(f"int16_t {name};")
        self._block(lookup, f"{name} = {lookup.reading};")
        return lookup.reading.named(name)

    def _sense(self) -> None:
        program, allowed = self._program, allowed_counts(self._program)
        for index in sorted(_used_places(program)):
            if index < len(allowed):
                count = Bounded(f"counts[{index}]", *allowed[index])
            else:
                count = self._derive(index, program.inputs[index - len(allowed)])
            self._counts[index] = self._let(f"n{index}", count)
            self.lines[-1] += f" /* {self._policy.interface.names[index]} */"
        if "started" in self._fields:
            self.lines.append("state->started = 1;")
        if "steps" in self._fields:
            self.lines.append(f"if (state->steps < {TOP_COUNT}) ++state->steps;")

    def _derive(self, index: int, derived: ProgramInput) -> Bounded:
        if derived.kind == InputKind.STEP_COUNT:
            return Bounded(self._field("int16_t", "steps"), 0, TOP_COUNT)
        if derived.kind == InputKind.LAST_COMMAND:
            return self._last_command()
        source = self._counts[derived.source]
        if derived.kind == InputKind.SUM:
            return self._running_sum(index, source, derived)
        if derived.kind == InputKind.DIFFERENCE:
            other = self._counts[derived.subtrahend]
        else:
            kept = self._field("int16_t", f"previous{index}")
            before = f"{self._field('uint8_t', 'started')} ? {kept} : {source}"
            other = self._let(f"before{index}", source.named(before))
            self.lines.append(f"{kept} = {source};")
            if derived.kind == InputKind.PREVIOUS:
                return other
        gap = source.minus(other)
        if gap.type == "int16_t":
            return gap
        return self._let(f"gap{index}", gap).clamped(-TOP_COUNT, TOP_COUNT)

    def _running_sum(self, index: int, source: Bounded, derived: ProgramInput) -> Bounded:
        low, high, divisor = derived.lowest_sum, derived.highest_sum, derived.divisor
        kept = Bounded(self._field("int32_t", f"sum{index}"), low, high)
        term = self._let(f"term{index}", source.times(2))
        if derived.doubled_zero:
            term = self._let(f"centred{index}", term.minus(constant(derived.doubled_zero)))
        total = self._let(f"total{index}", kept.plus(term))
        self.lines.append(f"{kept} = {total.clamped(low, high)};")
        shrunk = self._lookups.call("shrink", kept, divisor.bit_length() - 1)
        return Bounded(shrunk, -(-low // divisor), high // divisor)

    def _read_head(self) -> Bounded:
        program, lookups, columns = self._program, self._lookups, self._policy.head.columns
        tables = [lookups.table(table, self._counts, columns) for table in program.tables]
        total = self._sum(tables, columns)
        self.lines.append("")
        if columns > 1:
            self.lines += [
                "uint8_t best = 0;",
                f"for (uint8_t column = 1; column < {columns}; ++column) {{",
                "    if (sums[column] > sums[best]) best = column;",
                "}",
            ]
            return self._let(
                "chosen", lookups.read(lookups.array("choices", program.choices), "best")
            )
        if len(program.curve.values):
            return self._look_up("curved", lookups.curve(program.curve, total))
        if program.gain == 1:
            return total
        if not program.increment:  # what is beyond the range ends there anyway
            least, most = program.lowest // program.gain, -(-program.highest // program.gain)
            total = self._clamp("useful", total, least, most)
        return self._let("scaled", total.times(program.gain))

    def _sum(self, tables: Sequence[Lookup], columns: int) -> Bounded:
        partials = list(accumulate((table.reading for table in tables), Bounded.plus))
        c_type = max(partial.type for partial in partials)
        total, each = "sum", ""
        if columns > 1:
            total, each = "sums[column]", f"for (uint8_t column = 0; column < {columns}; ++column) "
        self.lines.append(f"{c_type} {f'sums[{columns}]' if columns > 1 else total};")
        for number, table in enumerate(tables):
            added = f"({c_type})({total} + {table.reading})" if number else table.reading
            self._block(table, f"{each}{total} = {added};")
        whole = partials[-1]
        return whole.named(total if whole.type == c_type else f"(int16_t){total}")

    def _hold(self, value: Bounded) -> Bounded:
        program, lookups = self._program, self._lookups
        if program.increment:
            value = self._let("moved", value.plus(self._last_command()))
        if self._policy.interface.command.slew_per_s:
            last, slew = self._last_command(), constant(program.slew)
            value = self._let("rising", value.at_most(self._let("most", last.plus(slew))))
            value = self._let("slewed", value.at_least(self._let("least", last.minus(slew))))
        if len(program.ceiling.values):
            budget = self._counts[program.ceiling.axis.source]
            ceiling = self._look_up("ceiling", lookups.curve(program.ceiling, budget))
            value = self._let("paid", value.at_most(ceiling))
        value = self._clamp("in_range", value, program.lowest, program.highest)
        if not len(program.levels):
            return value
        level = lookups.reached(value, program.levels[1:].tolist())
        self.lines.append(f"uint16_t level = (uint16_t){level};")
        if len(program.unpaid):
            budget = self._counts[program.ceiling.axis.source]
            unpaid = lookups.read(lookups.array("unpaid", program.unpaid), "level")
            self.lines.append(f"while (level > 0 && {budget} <= {unpaid}) --level;")
        return self._let("command", lookups.read(lookups.array("levels", program.levels), "level"))


def _used_places(program: Program) -> set[int]:
    """The signals and inputs that a decision depends on."""
    used = {axis.source for table in program.tables for axis in table.axes}
    if len(program.ceiling.values) or len(program.unpaid):
        used.add(program.ceiling.axis.source)
    for index, derived in reversed([*enumerate(program.inputs, len(program.signals))]):
        if index in used and derived.kind in (InputKind.RATE, InputKind.PREVIOUS, InputKind.SUM):
            used.add(derived.source)
        if index in used and derived.kind == InputKind.DIFFERENCE:
            used |= {derived.source, derived.subtrahend}
    return used
