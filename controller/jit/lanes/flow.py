"""Branches and loops as masks: if-conversion, in static single assignment form.

Every lane runs all the code. A mask says which lanes it is meant for, and where a branch ends,
each variable that it changed takes the new value in those lanes alone.
"""

import math
from collections.abc import Callable, Container, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir

from .values import (
    BOOL,
    CONSTANTS,
    INT,
    NARROW,
    Code,
    NoLanesError,
    Value,
    common_kind,
    is_real,
    kind_of,
)

UNSET = object()
UNBOUND = object()  # likewise, but a user's code may yet read it: a float is then NaN
# A branch of more operations than this is jumped over when no lane takes it.
_WORTH_A_JUMP, _WORTH_A_JUMP_IN_ONE_LANE = 40, 6
_RARE = [1, 2000]


class Stored:
    """A variable that has a value before the code starts. Any other key is a local one."""

    def first_value(self) -> Value:
        raise NotImplementedError


class _Deferred:
    """Most variables are not read after a branch, so nothing is written for them until one is."""

    def __init__(self, compute: Callable[[], Any]) -> None:
        self._compute, self._value = compute, UNSET

    def get(self) -> Any:
        if self._value is UNSET:
            self._value = self._compute()
        return self._value


def _forced(value: Any) -> Any:
    return value.get() if type(value) is _Deferred else value


def _never_unrolled(module: Any) -> Any:
    """The loops that are left are short. Unrolled, they would only be slower to compile and run."""
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop = ir.MDValue(module, [], name=str(len(module.metadata)))
    loop.operands = loop, hint  # LLVM knows a loop's node by its reference to itself
    return loop


class _Region:
    def __init__(self, parent: Any, mask: Value, carry: Callable[..., Any] | None = None) -> None:
        """`carry(key)` gives what a variable is at the start, if it is not as in the parent."""
        self.parent, self.mask, self._carry = parent, mask, carry
        self.depth: int = parent.depth + 1 if parent else 0
        self.written: dict[Hashable, Any] = {}
        self._carried: dict[Hashable, Any] = {}
        self.needs_a_jump = False
        self.remembered: dict[Hashable, Any] = {}

    def find(self, key: Hashable) -> Any:
        region = self
        while key not in region.written:
            if region._carry:
                if key not in region._carried:
                    region._carried[key] = region._carry(key)
                return region._carried[key]
            region = region.parent
        return region.written[key]


class Flow:
    def __init__(self, code: Code, max_depth: float = math.inf) -> None:
        self.code, self._max_depth, builder = code, max_depth, code.builder
        self.entry = builder.block
        self._first = builder.append_basic_block()
        builder.position_at_end(self._first)
        self._region = _Region(None, code.cast(True, BOOL), self._at_the_start)
        self._open_phis: list[Callable[[], None]] = []

    @property
    def mask(self) -> Value:
        return self._region.mask

    def read(self, key: Hashable) -> Any:
        return _forced(self._region.find(key))

    def write(self, key: Hashable, value: Any) -> None:
        self._region.written[key] = value

    def forget(self, key: Hashable) -> None:
        self._region.written.pop(key, None)

    def once(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Its result, unless that is at hand from earlier in this branch or one around it."""
        region = self._region
        while region and key not in region.remembered:
            region = region.parent
        if region is None:
            self._region.remembered[key] = compute()
        return (region or self._region).remembered[key]

    def needs_a_jump(self) -> None:
        """What comes next must not run unless some lane is meant to."""
        self._region.needs_a_jump = True

    def finish(self, wants_changes: bool) -> dict[Stored, Value]:
        """Ends the code. If they are wanted, it gives the stored variables that it changed."""
        written = [*self._region.written] if wants_changes else []
        changes = {key: self.read(key) for key in written if isinstance(key, Stored)}
        while self._open_phis:
            self._open_phis.pop()()
        with self.code.within(self.entry):
            self.code.builder.branch(self._first)
        return changes

    @contextmanager
    def only_if(self, condition: Value) -> Iterator[None]:
        code, outer = self.code, self._region
        builder, truth = code.builder, code.cast(condition, BOOL)
        self._region = inner = _Region(outer, self._and(outer.mask, truth))
        if inner.depth > self._max_depth:
            raise NoLanesError(f"nesting over {self._max_depth} branches")
        before, first, operations = builder.block, builder.append_basic_block(), code.operations
        builder.position_at_end(first)
        yield
        self._region, last, after = outer, builder.block, None
        most = _WORTH_A_JUMP if code.lanes > 1 else _WORTH_A_JUMP_IN_ONE_LANE
        if inner.needs_a_jump or condition.is_rare or code.operations - operations > most:
            outer.needs_a_jump = True
            self._enter(after := builder.append_basic_block())
        with code.within(before):
            if after is None:
                builder.branch(first)
            else:
                jump = builder.cbranch(code.in_any_lane(inner.mask), first, after)
                if condition.is_rare:
                    jump.set_weights(_RARE)
        merge = partial(self._merged, truth, (before, last, after))
        for key, new in inner.written.items():
            outer.written[key] = _Deferred(partial(merge, new, outer.find(key)))

    def repeat(
        self, test: Callable[[], Any], body: Callable[[], None], assigned: Container[Hashable]
    ) -> None:
        """A while loop. `assigned` are the local variables that its body may change."""
        code, outer, builder = self.code, self._region, self.code.builder
        before, head = builder.block, builder.append_basic_block()
        self._enter(head)
        mask = self._phi(head, BOOL, (outer.mask, before))

        def carried(key: Hashable, first: Any) -> Value:
            if _forced(first) is UNSET or _forced(first) is UNBOUND:
                raise NoLanesError("a variable that is first set within a loop")
            kind = kind_of(_forced(first))
            kind = INT if kind is NARROW and not isinstance(key, Stored) else kind  # it may grow
            phi = self._phi(head, kind, (_forced(first), before))
            self._open_phis.append(partial(close, key, phi))
            return phi

        def close(key: Hashable, phi: Value) -> None:
            new = _forced(inner.find(key))
            if is_real(kind_of(new)) > is_real(phi.kind) or (phi.kind is BOOL is not kind_of(new)):
                raise NoLanesError("a variable whose type changes within a loop")
            with code.within(last):
                new = code.cast(new, phi.kind)
                is_masked = key in inner.written and code.lanes > 1 and not condition.is_uniform
                phi.ir.add_incoming((code.select(going, new, phi) if is_masked else new).ir, last)

        def carry(key: Hashable) -> Any:
            changes = isinstance(key, Stored) or key in assigned
            return _Deferred(partial(carried, key, outer.find(key))) if changes else outer.find(key)

        self._region = top = _Region(outer, mask, carry)
        condition = code.cast(test(), BOOL)
        if condition.is_uniform and code.lanes > 1:
            stopping = code.in_any_lane(self._and(mask, code.negated(condition)))
            going, goes_on = outer.mask, builder.not_(stopping)
        else:
            going = self._and(mask, condition)
            goes_on = code.in_any_lane(going)
        first, after = builder.append_basic_block(), builder.append_basic_block()
        builder.cbranch(goes_on, first, after)
        builder.position_at_end(first)
        self._region = inner = _Region(top, going)
        body()
        last = builder.block
        mask.ir.add_incoming(going.ir, last)
        builder.branch(head).set_metadata("llvm.loop", _never_unrolled(builder.module))
        builder.position_at_end(after)
        self._region, outer.needs_a_jump = outer, True
        outer.written |= {key: top.find(key) for key in inner.written}

    def _at_the_start(self, key: Hashable) -> Any:
        def load() -> Value:
            assert isinstance(key, Stored)
            with self.code.within(self.entry):
                return key.first_value()

        return _Deferred(load) if isinstance(key, Stored) else UNSET

    def _enter(self, block: Any) -> None:
        self.code.builder.branch(block)
        self.code.builder.position_at_end(block)

    def _and(self, mask: Value, condition: Value) -> Value:
        """One lane jumps over whatever depends on the mask, so it needs no more than the last."""
        return condition if self.code.lanes == 1 else self.code.select(mask, condition, False)

    def _phi(self, block: Any, kind: Any, *incoming: tuple[Any, Any]) -> Value:
        code = self.code
        with code.within(block):
            code.builder.position_at_start(block)
            phi = code.builder.phi(code.type_of(kind))
        for number, source in incoming:
            with code.within(source):
                is_unset = number is UNSET
                phi.add_incoming(phi.type(None) if is_unset else code.cast(number, kind).ir, source)
        return Value(code, phi, kind)

    def _merged(self, condition: Value, blocks: tuple[Any, Any, Any], new: Any, old: Any) -> Any:
        """`blocks` are that before the branch, its last, and that after it if it is jumped over."""
        code, (before, last, after), new, old = self.code, blocks, _forced(new), _forced(old)
        if old is UNBOUND:
            is_number = isinstance(new, (Value, *CONSTANTS))
            old = (math.nan if is_real(kind_of(new)) else False) if is_number else UNSET
        if isinstance(new, tuple | list | np.ndarray) and new is not old:
            olds: Any = [UNSET] * len(new) if old is UNSET else old
            if (type(olds) is not type(new) and old is not UNSET) or len(olds) != len(new):
                raise NoLanesError("a branch that changes a variable's shape")
            items = [*map(partial(self._merged, condition, blocks), new, olds)]
            return np.array(items, object) if isinstance(new, np.ndarray) else type(new)(items)
        is_the_same = isinstance(new, CONSTANTS) and repr(new) == repr(old)
        if new is old or is_the_same or (old is UNSET and not (after and isinstance(new, Value))):
            return new
        kind = kind_of(new) if old is UNSET else common_kind(new, old)
        if old is not UNSET and (code.lanes > 1 or not after):
            with code.within(last):
                new = code.select(condition, new, old)
        return self._phi(after, kind, (new, last), (old, before)) if after else new
