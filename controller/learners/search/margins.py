"""What a correction loses of a policy's calm and of its margins."""

from collections.abc import Sequence

import numpy as np

from ...design import Drive
from ...interface import Interface
from ...policy import Outcomes

DRIVES = Drive(gain=0.7), Drive(gain=2.0), Drive(is_late=True)
QUIET = 0.005  # of its span: what a command may always move in a mean step


def loss(interface: Interface, ours: Sequence[Outcomes], theirs: Sequence[Outcomes]) -> float:
    """The sum of the logarithms of each rise in travel, and in the cost with another drive.

    `theirs` are of the uncorrected policy. Both are as built, and then with each drive.
    """
    quiet = QUIET * np.ptp([item.span for item in interface.commands], axis=1) / interface.period_s
    pairs = [*zip(ours, theirs, strict=True)]
    travels = (_rise(a.mean_travels, np.maximum(b.mean_travels, quiet)) for a, b in pairs)
    return sum(travels) + sum(_rise(a.cost.mean(), b.cost.mean()) for a, b in pairs[1:])


def _rise(ours: np.ndarray, theirs: np.ndarray) -> float:
    theirs = np.maximum(theirs, 1e-30)
    return float(np.log(np.maximum(ours, theirs) / theirs).mean())
