"""Prints a policy's recorded step as the statements of a C function."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from textwrap import indent

import numpy as np

from ...controller import Policy, Table
from ...controller.interface import TOP_COUNT
from ...controller.policy import Bounded, Operation, State, as_table, in_order, lay_out, record
from .expression import Expression
from .lookups import Lookup, Lookups
from .products import Product
from .steering import allowed_counts

_FORMS = {
    Operation.COPY: "{0}",
    Operation.ADD: "{wide}{0} + {1}",
    Operation.SUBTRACT: "{wide}{0} - {1}",
    Operation.MULTIPLY: "{wide}{0} * {1}",
    Operation.SHIFT: "{long}{0} >> {1}",
    Operation.LOW_BITS: "{wide}{0} & {1}",
    Operation.MINIMUM: "{0} > {1} ? {1} : {0}",
    Operation.MAXIMUM: "{0} < {1} ? {1} : {0}",
    Operation.LESS: "{0} < {1}",
    Operation.SELECT: "{0} ? {1} : {2}",
}
_WIDEST_FIRST = ["int32_t", "int16_t", "uint8_t"]


class StepText:
    """It leaves out whatever cannot change a decision. No name from a file enters the code."""

    def __init__(self, policy: Policy, lookups: Lookups) -> None:
        interface = policy.interface
        bounds = [(a, b) if a <= b else (0, TOP_COUNT) for a, b in allowed_counts(interface)]
        step = record(interface, policy.blocks, bounds=bounds)
        self.lines: list[str] = []
        self.products: set[Product] = set()
        self.long_shifts: set[int] = set()
        self._fused: set[Bounded] = set()
        self._lookups, self._numbers = lookups, count()
        self._remarks = {value: name for name, value in (step.values | step.requests).items()}
        self._texts = {sample: f"n{sample.data}" for sample in step.samples}

        states, roles, fields = step.live_states(step.commands), Counter[str](), []
        for state in states:
            name, value = f"{state.role}{roles[state.role]}", state.value
            roles[state.role] += 1
            self._texts[value] = f"state->{name}"
            fields.append(
                ("uint8_t" if _is_byte(value) else self._of(value).type, name, state.start)
            )
        # Each type, name and value after a reset.
        self.fields = sorted(fields, key=lambda field: _WIDEST_FIRST.index(field[0]))
        # Where a take-over puts each present command, and then its flag; None if nothing reads it.
        taken = (*map(step.__getitem__, interface.command_names), step.is_taking_over)
        self.take_over_fields = [self._texts.get(value) for value in taken]

        self._print(step.commands, states)
        self.commands = [*map(self._of, step.commands)]
        code = re.sub(r"/\*.*", "", "\n".join([*self.lines, *map(str, self.commands)]))
        # An axis that has one cell within the limits does not read its count.
        uses = Counter(re.findall(r"\b[nv]\d+\b", code))
        self.lines += [f"(void){name};" for name, times in uses.items() if times == 1]

    def _of(self, value: Bounded) -> Expression:
        if value.operation == Operation.CONSTANT:
            return Expression(f"({value.low})" if value.low < 0 else str(value.low), *_ends(value))
        return Expression(self._texts[value], *_ends(value))

    def _print(self, commands: Sequence[Bounded], states: Sequence[State]) -> None:
        """Each state is stored as soon as it can be, which frees a small chip's registers."""
        results = [*commands, *(state.following for state in states)]
        values = [value for value in in_order(results, set()) if value.operands]
        reads = Counter([*results, *(operand for value in values for operand in value.operands)])
        # A product that is only added to a sum is one statement with it.
        added = {value.operands[1] for value in values if value.operation == Operation.ADD}
        self._fused = {value for value in added if reads[value] == 1 and _is_product(value)}
        for value in values:
            parts = _parts_of_rounded_product(value)
            if all(reads[part] == 1 for part in parts):
                self._fused.update(parts)
        for sample in sorted(filter(_is_sample, reads), key=lambda sample: sample.data):
            remark = f" /* {self._remarks[sample]} */" if sample in self._remarks else ""
            self.lines.append(f"const int16_t n{sample.data} = counts[{sample.data}];{remark}")
        waiting = [*reversed(states)]
        for value in values:
            if value in self._fused:
                continue
            name, first_line = f"v{next(self._numbers)}", len(self.lines)
            self._compute(name, value)
            self._texts[value] = name
            if value in self._remarks:
                self.lines[first_line] += f" /* {self._remarks[value]} */"
            reads.subtract(self._inputs(value))
            for state in [*waiting]:
                is_known = state.following in self._texts or not state.following.operands
                if is_known and not reads[state.value]:
                    self._store(state)
                    waiting.remove(state)
        for state in waiting:
            self._store(state)

    def _inputs(self, value: Bounded) -> Iterator[Bounded]:
        """What its statement reads."""
        for operand in value.operands:
            yield from self._inputs(operand) if operand in self._fused else [operand]

    def _store(self, state: State) -> None:
        cast = "(uint8_t)" * _is_byte(state.value)
        self.lines.append(f"{self._of(state.value)} = {cast}{self._of(state.following)};")

    def _add_product(self, total: object, product: Bounded, is_short: bool) -> str:
        value, gain = product.operands
        if product.operation == Operation.MULTIPLY:
            kind = Product(0, 1, is_short, is_rounded=True)
        else:
            kind = Product.for_gain(gain.low, is_short) if value.is_short else Product()
        self.products.add(kind)
        factors = (value, gain) if value.is_short else (gain, value)
        narrowed = "(int16_t)" * (is_short and not kind.is_short)
        return narrowed + self._lookups.call(kind.name, total, *map(self._of, factors))

    def _compute(self, name: str, value: Bounded) -> None:
        lookups, result = self._lookups, Expression("", *_ends(value))
        operands = [self._of(item) for item in value.operands if item not in self._fused]
        narrowed = "(int16_t)" * result.is_short
        match value.operation:
            case Operation.LOOK_UP | Operation.CURVE:
                tables = (
                    [as_table(value.data)] if value.operation == Operation.CURVE else value.data
                )
                (lookup,) = self._located(tables, operands)
                self.lines.append(f"int16_t {name};")
                self._block(lookup, f"{name} = {lookup.reading};")
                return
            case Operation.BEST_COLUMN:
                self._best_column(name, self._located(value.data, operands), value.high + 1)
                return
            case Operation.LAST_BELOW:
                listed = lookups.read(lookups.array("list", np.array(value.data)), name)
                self.lines.append(f"int16_t {name} = {operands[0]};")
                self.lines.append(f"while ({name} > 0 && {listed} >= {operands[1]}) --{name};")
                return
            case Operation.REACHED:
                text = f"(int16_t){lookups.reached(operands[0], value.data)}"
            case Operation.READ if len(value.data) == 2:
                text = f"{operands[0]} ? {value.data[1]} : {value.data[0]}"
            case Operation.READ:
                text = lookups.read(
                    lookups.array("list", np.array(value.data)), f"{operands[0]}"
                ).text
            case Operation.HIGH_PRODUCT:
                text = self._add_product(0, value, result.is_short)
            case Operation.ADD if value.operands[1] in self._fused:
                text = self._add_product(operands[0], value.operands[1], result.is_short)
            case Operation.SHIFT if value.operands[0] in self._fused:
                _, product = _parts_of_rounded_product(value)
                text = self._add_product(0, product, result.is_short)
            case Operation.SHIFT if not operands[0].is_short and operands[1].low % 8:
                self.long_shifts.add(bits := operands[1].low)
                text = narrowed + lookups.call(f"shift{bits}", operands[0])
            case Operation.SHIFT if not operands[0].is_short and operands[1].low == 16:
                text = f"(int16_t)(uint16_t)((uint32_t){operands[0]} >> 16)"
            case Operation.MULTIPLY if not result.is_short and operands[1].text in ("3", "5"):
                # A shift and a sum. For AVR, the compiler would call a routine for any product.
                shifted = f"(int32_t){operands[0]} * {operands[1].low - 1}"
                self.lines.append(f"const int32_t {name}_shifted = {shifted};")
                text = f"{name}_shifted + {operands[0]}"
            case Operation.SHIFT_TO_ZERO:
                text = narrowed + lookups.call("shift_to_zero", *operands)
            case operation:
                # On AVR an `int` has 16 bits, so a larger result needs a wider operand.
                are_short = all(operand.is_short for operand in operands)
                wide = "(int32_t)" * (are_short and not result.is_short)
                long = "(int32_t)" * (are_short and operands[-1].high > 15)
                text = _FORMS[operation].format(*operands, wide=wide, long=long)
        self.lines.append(result.named(text).declared(name))

    def _located(self, tables: Sequence[Table], counts: Sequence[Expression]) -> list[Lookup]:
        sources = count()
        return [self._lookups.table(lay_out(table, sources), counts) for table in tables]

    def _best_column(self, name: str, tables: Sequence[Lookup], columns: int) -> None:
        ends = np.cumsum([(table.reading.low, table.reading.high) for table in tables], axis=0)
        c_type, sums = Expression("", int(ends.min()), int(ends.max())).type, f"sums_{name}"
        self.lines.append(f"{c_type} {sums}[{columns}];")
        each = f"for (uint8_t column = 0; column < {columns}; ++column) {sums}[column]"
        for number, table in enumerate(tables):
            added = f"({c_type})({sums}[column] + {table.reading})" if number else table.reading
            self._block(table, f"{each} = {added};")
        self.lines += [
            f"uint8_t {name} = 0;",
            f"for (uint8_t column = 1; column < {columns}; ++column) {{",
            f"    if ({sums}[column] > {sums}[{name}]) {name} = column;",
            "}",
        ]

    def _block(self, lookup: Lookup, statement: str) -> None:
        self.lines += ["{", indent("\n".join([*lookup.locating, statement]), "    "), "}"]


def _is_sample(value: Bounded) -> bool:
    return value.operation == Operation.SAMPLE


def _is_product(value: Bounded) -> bool:
    return value.operation == Operation.HIGH_PRODUCT


def _parts_of_rounded_product(value: Bounded) -> tuple[Bounded, ...]:
    """The sum and the product, if it is (short * short + 32768) >> 16."""
    if value.operation != Operation.SHIFT or not value.operands[1].is_always(16):
        return ()
    total = value.operands[0]
    if total.operation != Operation.ADD or not total.operands[1].is_always(2**15):
        return ()
    product = total.operands[0]
    are_short = all(factor.is_short for factor in product.operands)
    return (total, product) if product.operation == Operation.MULTIPLY and are_short else ()


def _is_byte(value: Bounded) -> bool:
    return value.low >= 0 and value.high < 256


def _ends(value: Bounded) -> tuple[int, int]:
    return value.low, value.high
