"""What a correction loses of a policy's calm and of its margins."""

from collections.abc import Sequence

import numpy as np

from ...design import LATE, STRONG, WEAK
from ...interface import Interface
from ...jit import Floats
from ...policy import Outcomes

DRIVES = WEAK, STRONG, LATE
QUIET = 0.005  # of its span: what a command may always move in a mean step


def quiet_travels(interface: Interface) -> Floats:
    return QUIET * np.ptp([item.span for item in interface.commands], axis=1) / interface.period_s


def losses(quiet: Floats, outcomes: Sequence[Outcomes], agents: int) -> Floats:
    """For each agent: the sum of the logarithms of each rise over the last agent, in travel and in
    the cost with another drive. `outcomes` are as built, and then with each drive."""
    columns = [np.column_stack([part.cost, part.travel]) for part in outcomes]
    means = np.array([part.reshape(agents, -1, 1 + len(quiet)).mean(axis=1) for part in columns])
    theirs = np.maximum(means[:, -1:], [1e-30, *quiet])
    rises = np.log(np.maximum(means / theirs, 1.0))
    return rises[..., 1:].mean(axis=2).sum(axis=0) + rises[1:, :, 0].sum(axis=0)
