"""Output-error fits by multiple shooting: the plant runs free over each window of the log.

One-step predictions weigh the fastest motion most, which is where equations are least true. A free
run weighs the motion that a controller must shape. The filter runs without process noise, so it
only estimates the state at which each window began.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from .distortions import Distortion
from .likelihood import Likelihood
from .predictor import Predictor, Values
from .unknowns import Role, Unknown, noise_name, process_noise_name

_MOST_GROWTH = 20.0  # of an error within a window, in a plant that is unstable
_SHORTEST = 25  # rows
_FEWEST_WINDOWS = 10  # of a plant that does not forget an error
_SETTLING_ROWS = 10
_LADDER = 4  # each window is so many times as long as the last
_USUAL = 2.0  # times the median window's mean square: a window with more loses weight
_REWEIGHINGS = 2
_CONVERGED = 5e-4  # a fall in the cost, for each row: errors this slow are far from independent


@dataclass(frozen=True)
class OutputError:
    """A point of such a fit. Its signals' noise stands for all of their error."""

    likelihood: Likelihood
    values: Values

    @classmethod
    def at(
        cls, predictor: Predictor, segments: Sequence[range], values: Values, rows: int | None
    ) -> Self:
        """With windows of about so many rows, or else whole segments."""
        windows = [window for segment in segments for window in _cut(segment, rows)]
        quiet = {**values, **dict.fromkeys(map(process_noise_name, predictor.states), 0.0)}
        return cls(Likelihood(predictor, windows), quiet).fitted([])

    @property
    def predictor(self) -> Predictor:
        return self.likelihood.predictor

    @cached_property
    def errors(self) -> np.ndarray:
        """Each signal's, as a weighted RMS."""
        return self.likelihood.errors_of([self.values])[0]

    @property
    def simulated(self) -> np.ndarray:
        """The signals of the free runs; and the measured ones, until a run's start is known."""
        predictor, windows = self.predictor, self.likelihood.segments
        signals = predictor.samples.signals
        predicted = predictor.run(self.values, windows, signals)[0]
        for window in windows:
            predicted[window.start :][:_SETTLING_ROWS] = np.nan
        return np.where(np.isfinite(predicted), predicted, signals)

    @property
    def motion(self) -> np.ndarray:
        """Each signal's RMS distance from its mean in each window."""
        signals = np.ma.masked_invalid(self.predictor.samples.signals)
        windows = [signals[at.start : at.stop].anom(axis=0) for at in self.likelihood.segments]
        return np.ma.vstack(windows).std(axis=0).filled(0.0)

    @cached_property
    def cost(self) -> float:
        return self.likelihood.innovations(self.values).cost

    def fitted(self, free: Sequence[Unknown], steps: int = 40, to_beat: float = math.inf) -> Self:
        noise = self.predictor.noise_unknowns()[: len(self._names)]
        errors = zip(noise, self.errors.tolist(), strict=True)
        sizes = {x.name: min(max(size, x.low), x.high) for x, size in errors if math.isfinite(size)}
        values = {**self.values, **sizes}
        if free := [item for item in free if item.role != Role.NOISE]:
            tolerance = _CONVERGED * len(self.likelihood.counted)
            values = self.likelihood.maximise(
                values, [*free, *noise], to_beat, steps, tolerance
            ).values
        return replace(self, values=values)

    def changed(self, values: Values) -> Self:
        return replace(self, values={**self.values, **values})

    def distorted(self, distortion: Distortion) -> Self:
        predictor = self.predictor.distorted(distortion)
        return replace(self, likelihood=replace(self.likelihood, predictor=predictor))

    def reweighted(self) -> Self:
        """As for Student's t, so that a window with a push or a knock in it counts for little."""
        plain = replace(self.likelihood, weights=None)
        innovations, squares = plain.innovations(self.values), np.zeros(plain.counted.shape)
        squares[plain.counted] = innovations.errors**2 / innovations.variances
        windows = [slice(window.start, window.stop) for window in plain.segments]
        means = [squares[at].sum(0) / np.maximum(plain.counted[at].sum(0), 1) for at in windows]
        usual = np.median(means, axis=0) + 1e-12
        for window, mean in zip(windows, means, strict=True):
            squares[window] = (_USUAL + 1) / (_USUAL + mean / usual)
        if not np.isfinite(means).all():
            return self
        return replace(self, likelihood=replace(plain, weights=squares[plain.counted]))

    @property
    def _names(self) -> list[str]:
        return [*map(noise_name, self.predictor.samples.names)]


def window_rows(predictor: Predictor, values: Values) -> int | None:
    """None if the plant is stable, so that it can run free for as long as the log lasts."""
    rows = len(predictor.samples)
    if not (slopes := predictor.linearised(values)):
        return None
    radii = [np.abs(np.linalg.eigvals(A)).max() for A, _ in slopes]
    growth = math.log(max(*radii, 1e-9))  # in each row
    if growth * rows < -1:
        return None
    most = rows / _FEWEST_WINDOWS
    return max(round(min(most, math.log(_MOST_GROWTH) / growth if growth > 0 else most)), _SHORTEST)


def fit_output_error(
    predictor: Predictor, segments: Sequence[range], values: Values, free: Sequence[Unknown]
) -> OutputError:
    """Over ever longer windows, since short ones have fewer local minima."""
    rows, longest = _SHORTEST * 2, max(map(len, segments))
    while predictor.states and rows < (window_rows(predictor, values) or longest) / 2:
        values = OutputError.at(predictor, segments, values, rows).fitted(free, 10).values
        rows *= _LADDER

    def refitted(values: Values) -> OutputError:
        rows = window_rows(predictor, values)
        found = OutputError.at(predictor, segments, values, rows)
        return (found.reweighted() if rows else found).fitted(free)

    found = refitted(values)
    for _ in range(_REWEIGHINGS):
        if found.likelihood.weights is not None or window_rows(predictor, found.values):
            found = refitted(found.values)
    return found


def _cut(segment: range, rows: int | None) -> list[range]:
    count = max(round(len(segment) / rows), 1) if rows else 1
    edges = np.linspace(segment.start, segment.stop, count + 1).astype(int).tolist()
    return [range(*ends) for ends in pairwise(edges)]
