"""Which rows of a log show the plant by itself, and which are kept back for the check."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from ...controller import InputError, Interface
from .likelihood import Likelihood
from .samples import FEWEST_ROWS, Samples
from .simulator import Simulator, Values

_HELD_OUT_SHARE = 0.2
_SHORTEST_STRETCH = 15
_JOLT = 6.0  # times the usual error
_JOLT_AT_LEAST = 4.5  # times the expected error, which the jolts themselves have raised
_JOLT_ROWS = 10  # that the observer takes to recover
_ROWS_PER_JOLT = 100  # with more jolts than this, it is the model that is wrong


@dataclass(frozen=True)
class Rows:
    used: np.ndarray
    doubtful: np.ndarray  # not used yet
    split: int  # the first that the fit does not see
    jolts: tuple[int, ...] = ()

    @classmethod
    def of(cls, samples: Samples, interface: Interface, can_restart: bool) -> Self:
        """A plant that cannot start just anywhere must be followed from the first row on.

        Raises InputError.
        """
        used = samples.known if can_restart else np.ones(len(samples), bool)
        doubtful = used & _may_be_held(samples, interface) & can_restart
        if sum(map(len, _stretches(used & ~doubtful))) < FEWEST_ROWS:
            doubtful = np.zeros_like(used)
        trusted = [row for stretch in _stretches(used & ~doubtful) for row in stretch]
        if len(trusted) < FEWEST_ROWS:
            raise InputError(
                f"the log has too many gaps: a fit needs {FEWEST_ROWS} periods, in stretches of "
                f"at least {_SHORTEST_STRETCH}"
            )
        return cls(used & ~doubtful, doubtful, trusted[int(len(trusted) * (1 - _HELD_OUT_SHARE))])

    @property
    def stretches(self) -> list[range]:
        return _stretches(self.used)

    @property
    def fitted(self) -> list[range]:
        return _stretches(self.used[: self.split])

    def likelihood(self, simulator: Simulator) -> Likelihood:
        return Likelihood(simulator, self.fitted, simulator.samples.signals)

    def with_doubtful(self) -> Self:
        """But for those after the split, which could not be tested first."""
        before = np.arange(len(self.used)) < self.split
        return replace(
            self, used=self.used | self.doubtful & before, doubtful=self.doubtful & ~before
        )

    def without_jolts(self, simulator: Simulator, values: Values) -> Self:
        """A knock, a glitch or a fresh release ends a stretch."""
        signals = simulator.samples.signals
        expected, variances = simulator.run(values, self.stretches, signals)
        scaled = np.abs(signals - expected) / np.sqrt(variances)
        usual = np.nanquantile(scaled, 0.9) / 1.645
        jolts: list[int] = []
        for row in np.flatnonzero((scaled > max(_JOLT * usual, _JOLT_AT_LEAST)).any(axis=1)):
            if not jolts or row > jolts[-1] + _JOLT_ROWS:
                jolts.append(int(row))
        if len(jolts) + len(self.jolts) > 1 + len(signals) // _ROWS_PER_JOLT:
            return self
        used = self.used.copy()
        used[jolts] = False
        return replace(self, used=used, jolts=tuple(sorted([*self.jolts, *jolts])))


def _may_be_held(samples: Samples, interface: Interface) -> np.ndarray:
    """Beyond a limit there may be a stop; and before the first command, a hand."""
    allowed = {signal.name: signal.allowed for signal in interface.signals}
    low, high = np.array([allowed[name] for name in samples.names]).T
    held = ~samples.live | ((samples.signals < low) | (samples.signals > high)).any(axis=1)
    # A scope reads the safe value with some noise.
    idle = np.abs(samples.commands - interface.command.safe) <= 0.01 * np.ptp(samples.commands)
    for stretch in _stretches(~held & samples.known):
        held[stretch.start :][: np.argmin(idle[stretch.start : stretch.stop])] = True
    return held


def _stretches(rows: np.ndarray) -> list[range]:
    edges = np.flatnonzero(np.diff(np.r_[False, rows, False])).tolist()
    found = [range(*ends) for ends in pairwise(edges)][::2]
    return [stretch for stretch in found if len(stretch) >= _SHORTEST_STRETCH]
