"""Data selection: the segments of a log that show the plant alone, and the hold-out split."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from ...controller import InputError, Interface
from .likelihood import Likelihood
from .predictor import Predictor, Values
from .samples import FEWEST_ROWS, Samples

_HELD_OUT_FRACTION = 0.2
_SHORTEST_SEGMENT = 15
_OUTLIER = 6.0  # robust deviations of the normalised innovations
_OUTLIER_AT_LEAST = 4.5  # of the filter's own deviations, which the outliers have raised
_RECOVERY_ROWS = 10  # of the filter, after an outlier
_ROWS_PER_OUTLIER = 100  # with more outliers than this, it is the model that is wrong


@dataclass(frozen=True)
class Segments:
    used: np.ndarray  # for each row
    doubtful: np.ndarray  # not used yet
    split: int  # the first row that the fit does not see
    outliers: tuple[int, ...] = ()

    @classmethod
    def of(cls, samples: Samples, interface: Interface, can_restart: bool) -> Self:
        """A plant that runs free must be followed from the first row on. Raises InputError."""
        used = samples.known if can_restart else np.ones(len(samples), bool)
        doubtful = used & _may_be_restrained(samples, interface) & can_restart
        if sum(map(len, _runs(used & ~doubtful))) < FEWEST_ROWS:
            doubtful = np.zeros_like(used)
        trusted = [row for segment in _runs(used & ~doubtful) for row in segment]
        if len(trusted) < FEWEST_ROWS:
            raise InputError(
                f"the log has too many gaps: a fit needs {FEWEST_ROWS} periods, in stretches of "
                f"at least {_SHORTEST_SEGMENT}"
            )
        split = trusted[int(len(trusted) * (1 - _HELD_OUT_FRACTION))]
        return cls(used & ~doubtful, doubtful, split)

    @property
    def whole(self) -> list[range]:
        """With the held-out rows."""
        return _runs(self.used)

    @property
    def fitted(self) -> list[range]:
        return _runs(self.used[: self.split])

    def likelihood(self, predictor: Predictor) -> Likelihood:
        return Likelihood(predictor, self.fitted)

    def with_doubtful(self) -> Self:
        """But for those after the split, which could not be tested first."""
        before = np.arange(len(self.used)) < self.split
        return replace(
            self, used=self.used | self.doubtful & before, doubtful=self.doubtful & ~before
        )

    def with_outliers(self) -> Self:
        used = self.used.copy()
        used[list(self.outliers)] = True
        return replace(self, used=used, outliers=())

    def without_outliers(self, predictor: Predictor, values: Values) -> Self:
        """Innovation gating: a knock, a glitch or a fresh release ends a segment."""
        signals = predictor.samples.signals
        predicted, variances = predictor.run(values, self.whole, signals)
        normalised = np.abs(signals - predicted) / np.sqrt(variances)
        gate = max(_OUTLIER * np.nanquantile(normalised, 0.9) / 1.645, _OUTLIER_AT_LEAST)
        outliers: list[int] = []
        for row in np.flatnonzero((normalised > gate).any(axis=1)):
            if not outliers or row > outliers[-1] + _RECOVERY_ROWS:
                outliers.append(int(row))
        if len(outliers) + len(self.outliers) > 1 + len(signals) // _ROWS_PER_OUTLIER:
            return self
        used = self.used.copy()
        used[outliers] = False
        return replace(self, used=used, outliers=tuple(sorted([*self.outliers, *outliers])))


def _may_be_restrained(samples: Samples, interface: Interface) -> np.ndarray:
    """Beyond a limit there may be a stop; and before the first command, a hand."""
    restrained = ~samples.live
    for sensor, column in zip(samples.sensors, samples.signals.T, strict=True):
        is_allowed = [sensor.is_within(sensor.allowed, value) for value in column.tolist()]
        restrained |= np.isfinite(column) & ~np.array(is_allowed)
    # A scope reads the safe value with some noise.
    away = np.abs(samples.commands - [command.safe for command in interface.commands])
    idle = (away <= 0.01 * np.ptp(samples.commands, axis=0)).all(axis=1)
    for segment in _runs(~restrained & samples.known):
        restrained[segment.start :][: np.argmin(idle[segment.start : segment.stop])] = True
    return restrained


def _runs(rows: np.ndarray) -> list[range]:
    edges = np.flatnonzero(np.diff(np.r_[False, rows, False])).tolist()
    found = [range(*ends) for ends in pairwise(edges)][::2]
    return [segment for segment in found if len(segment) >= _SHORTEST_SEGMENT]
