"""One step of a policy, as its blocks record it: named values, and the state that it keeps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..interface import Interface
from ..support import InputError, unknown
from .bounded import Bounded, Operand, Operation, bounded, in_order, saturate, short_way

_LARGEST = 2**31 - 1
_LARGEST_REQUEST = 2**29  # leaves room in 32 bits for an offset


@dataclass
class State:
    role: str  # a word of the block's own, for C
    value: Bounded
    start: int
    following: Bounded  # its value in the next step


class Step:
    """A name is read after it is written. A command's name is the exception: reading it gives the
    last command sent, and writing it asks for the next."""

    def __init__(
        self, interface: Interface, bounds: Sequence[tuple[int, int]], may_change: bool
    ) -> None:
        """`bounds` are those of the counts of a sample. With `may_change`, nothing is assumed
        of tables' values, parameters or requests, so that a learner can overwrite them."""
        self.interface, self.may_change = interface, may_change
        self.samples = [
            Bounded(Operation.SAMPLE, *ends, data=index) for index, ends in enumerate(bounds)
        ]
        self.values: dict[str, Bounded] = {}
        self.angles = {signal.name for signal in interface.observed if signal.wrap}
        self.states: dict[Bounded, State] = {}
        self.requests: dict[str, Bounded] = {}
        self.increments: set[str] = set()  # the requests that are changes of their commands
        self.integrals: list[Bounded] = []  # the states that sum up an error
        self.lookups: list[Bounded] = []  # of the policy's tables, in their order
        self.parameters: list[Bounded] = []
        self.commands: list[Bounded] = []
        self._named: set[Bounded] = set()
        self._last = {
            item.name: self.state(
                "command", item.counts.lowest, item.counts.highest, item.exact_count(item.safe)
            )
            for item in interface.commands
        }
        # 1 in the first step after a reset that was given the present commands.
        self.is_taking_over = self.state("taking_over", 0, 1)
        self.keep(self.is_taking_over, 0)
        self.excess_signs = {name: self.state("excess", -1, 1) for name in self._last}

    def __getitem__(self, name: str) -> Bounded:
        if name not in self.values and name not in self._last:
            raise unknown("input or earlier block", name, [*self.values, *self._last])
        return self._last[name] if name in self._last else self.values[name]

    def __setitem__(self, name: str, value: Bounded) -> None:
        written = self.requests if name in self._last else self.values
        if name in self._last:
            value = saturate(value, -_LARGEST_REQUEST, _LARGEST_REQUEST)
        if self.may_change and name in self._last:
            value = Bounded(Operation.COPY, -_LARGEST_REQUEST, _LARGEST_REQUEST, (value,))
        if name in written:
            raise InputError(f"the name {name!r} is written twice")
        if value in self._named or value.operation in (Operation.CONSTANT, Operation.STATE):
            value = _copy(value)  # so that each name has a register of its own
        self._named.add(value)
        written[name] = value

    @cached_property
    def has_started(self) -> Bounded:
        """0 in the first step after a reset, and then 1."""
        flag = self.state("started", 0, 1)
        self.keep(flag, 1)
        return flag

    def difference(self, name: str, minus: Bounded) -> Bounded:
        """The short way round, if the named value is an angle."""
        return short_way(self[name] - minus) if name in self.angles else self[name] - minus

    def parameter(self, value: int, largest: int) -> Bounded:
        """A constant, unless the step may change: then anything within ±largest."""
        if not self.may_change:
            return bounded(value)
        self.parameters.append(Bounded(Operation.PARAMETER, -largest, largest, data=value))
        return self.parameters[-1]

    def state(self, role: str, low: int, high: int, start: int = 0) -> Bounded:
        """A value that is kept from the step before. It is `start` after a reset."""
        value = Bounded(Operation.STATE, min(low, start), max(high, start))
        self.states[value] = State(role, value, start, value)
        return value

    def keep(self, state: Bounded, following: Operand) -> None:
        value = bounded(following)
        assert state.low <= value.low and value.high <= state.high
        # States are stored from the last to the first, so a later one would be new by then.
        order = [*self.states] if value in self.states else []
        is_later = bool(order) and order.index(value) > order.index(state)
        self.states[state].following = _copy(value) if is_later else value

    def live_states(self, results: Sequence[Bounded]) -> list[State]:
        """Those that can change these results, now or later. Store them from the last one."""
        needed: set[Bounded] = set()
        while found := [value for value in in_order(results, needed) if value in self.states]:
            results = [self.states[value].following for value in found]
        return [state for value, state in self.states.items() if value in needed]

    def check_bounds(self) -> None:
        """Raises InputError if any input could take a value beyond 32 bits."""
        done: set[Bounded] = set()
        kept = (("a state", state.following) for state in self.states.values())
        for name, result in (*self.values.items(), *self.requests.items(), *kept):
            if any(max(-item.low, item.high) > _LARGEST for item in in_order([result], done)):
                raise InputError(f"the arithmetic for {name} could overflow 32 bits")


def _copy(value: Bounded) -> Bounded:
    return Bounded(Operation.COPY, value.low, value.high, (value,))
