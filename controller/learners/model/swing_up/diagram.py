"""A block diagram in real units, which becomes a policy's integer blocks.

A gain may be an array, with a value for each candidate of a search. All candidates then share one
program, and differ only in its parameters.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ....interface import Interface
from ....jit import slot_within
from ....policy import Agent, Block, Frozen, Policy, frozen_agent
from ....policy.blocks import MAX_GAIN, Product, Sum

Gain = float | np.ndarray
Gains = Mapping[str, Gain]  # by input
OFFSET = "1"  # among the inputs of a sum
_BYTE_GAIN = 2**15  # from here on a gain loses its lowest byte, which saves a third of the cycles


class _Sum(NamedTuple):
    name: str
    inputs: list[str]


class Diagram:
    """`diagram[name]` is the policy's name for one of its values, and is none of the task's."""

    def __init__(self, interface: Interface) -> None:
        self._interface, self._prefix = interface, "law_"
        while any(n.startswith(self._prefix) for n in (*interface.names, *interface.command_names)):
            self._prefix += "_"
        self._units: dict[str, float] = {}  # the counts for 1
        self._parts: list[Block | _Sum] = []
        self._parameters: list[Gain] = []

    def __getitem__(self, name: str) -> str:
        return self._prefix + name

    def add(self, kind: type[Block], name: str, unit: float, **fields: Any) -> None:
        self._parts.append(kind(**{"name": self[name], **fields}))
        self._units[name] = unit

    def product(self, name: str, of: str, times: str) -> None:
        unit = self._units[of] * self._units[times] / 2**16
        self.add(Product, name, unit, of=self[of], times=self[times], shift=16)

    def sum(self, name: str, unit: float, gains: Gains) -> None:
        """It saturates at TOP_COUNT / unit."""
        self._units[name] = unit
        self._add_sum(self[name], unit, gains)

    def command(self, unit: float, gains: Gains) -> None:
        self._add_sum(self._interface.command.name, unit, gains)

    def parameters(self) -> np.ndarray:
        """A row for each candidate."""
        return np.column_stack(np.broadcast_arrays(*self._parameters)).astype(np.int64)

    def policy(self) -> Policy:
        """Of the first candidate."""
        values = iter(self.parameters()[0].tolist())

        def block(part: _Sum) -> Sum:
            offset = next(values)
            return Sum(
                name=part.name, offset=offset, gains={key: next(values) for key in part.inputs}
            )

        blocks = [block(part) if isinstance(part, _Sum) else part for part in self._parts]
        return Policy(self._interface, blocks=blocks)

    def _add_sum(self, name: str, unit: float, gains: Gains) -> None:
        inputs = [key for key in gains if key != OFFSET]
        whole = [_rounded(2**16 * unit / self._units[key] * gains[key]) for key in inputs]
        rounding = sum(np.not_equal(gain, 0) * 0.5 for gain in whole)  # each product rounds down
        offset = np.floor(unit * gains.get(OFFSET, 0.0) + rounding + 0.25)
        self._parameters += [np.clip(offset, -MAX_GAIN, MAX_GAIN), *whole]
        self._parts.append(_Sum(name, [*map(self.__getitem__, inputs)]))


class Candidates:
    """Agents for diagrams that differ only in their gains."""

    def __init__(self, diagram: Diagram) -> None:
        self._agent = frozen_agent(diagram.policy())
        program = Frozen.at(self._agent.memory).program
        self._first = slot_within(self._agent.memory, program.registers) + program.first_parameter

    def agents(self, diagram: Diagram) -> list[Agent]:
        parameters = diagram.parameters()
        slots = np.tile(self._agent.memory.view(np.int64), (len(parameters), 1))
        slots[:, self._first :][:, : parameters.shape[1]] = parameters
        return [self._agent._replace(memory=row) for row in slots.view(np.uint8)]


def _rounded(gain: Gain) -> np.ndarray:
    step = np.where(np.abs(gain) < _BYTE_GAIN, 1, 256)
    return np.clip(step * np.rint(np.nan_to_num(gain) / step), -MAX_GAIN, MAX_GAIN)
