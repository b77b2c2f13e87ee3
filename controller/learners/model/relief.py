"""Offsetting a machine's dry friction by a push in the direction that it moves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...design import LinearModel
from ...interface import Interface
from ...policy import Knots, Policy, Table

_SHARE = 0.9  # of the friction; more than all of it would make the machine shudder
_LARGEST = 0.1  # of the command's span
_CREEP_SAMPLES = 10
_ALIGNED = 0.9  # the cosine between a friction's effect and the drive's


@dataclass(frozen=True)
class Relief:
    rate: str
    size: float  # in the command's unit
    creep: float  # the rate from which it is whole: what friction would stop in a few samples

    @classmethod
    def of(cls, interface: Interface, model: LinearModel, frictions: np.ndarray) -> Self | None:
        """For the largest friction that the drive can undo, if there is one."""
        sizes = np.array([np.ptp(interface.span(name)) for name in model.states])
        drive, found = model.drive / sizes, []
        for index, name in enumerate(model.states):
            pull, grip = -frictions[:, index] / sizes, -frictions[index, index]
            along = float(drive @ pull)
            if grip > 0 and abs(along) > _ALIGNED * np.linalg.norm(drive) * np.linalg.norm(pull):
                most = _LARGEST * np.ptp(interface.command.span)
                size = np.clip(_SHARE * along / (drive @ drive), -most, most)
                creep = np.clip(
                    _CREEP_SAMPLES * grip, 2 * interface.scales[name].step, sizes[index] / 8
                )
                found.append(cls(name, float(size), float(creep)))
        return max(found, key=lambda relief: abs(relief.size), default=None)

    def added_to(self, policy: Policy) -> Policy:
        interface = policy.interface
        assert policy.head
        counts = round(self.size / interface.command.counts.step / policy.head.gain)
        table = Table.zeros([Knots.at(interface, self.rate, [-self.creep, self.creep])])
        return Policy(interface, [*policy.tables, table.holding([-counts, counts])], policy.head)
