"""Fitting a linear model and its delay to recorded episodes, by the error over several steps.

A one-step fit is biased by sensor steps and by feedback. Here the model is run through windows of
samples, each from the initial state that suits it best.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..jit import Floats, FloatTable

_WINDOW = 20  # samples
_SHORTEST_WINDOW = 4
_FEWEST_WINDOWS = 8
_WINDOWS_PER_CONSTANT = 60  # with fewer, episodes share constants, which would hide slow dynamics
_FRICTION_REACH = 0.002  # a friction that changed an output's rate by more would stop it dead
_PRIOR_WEIGHT = 10.0  # against noise-sized errors; it holds what the data leave open near zero


@dataclass(frozen=True)
class Recording:
    """One episode. Outputs and commands are scaled to about 1, and 0 is no command."""

    outputs: FloatTable
    commands: Floats
    lead: int = 0  # so many first samples are not fitted, since earlier commands still act in them


@dataclass(frozen=True)
class Fit:
    """next = transition @ state + drive * delayed command + frictions @ directions + drift

    The state is the outputs, then the change per sample of each output of second order.
    """

    transition: np.ndarray
    drive: np.ndarray
    frictions: np.ndarray  # a column for each output of second order
    drift: np.ndarray
    drift_covariance: np.ndarray  # between episodes
    delay: int
    noise: np.ndarray  # what is left unexplained in each output, as a standard deviation


def identify(
    recordings: Sequence[Recording],
    second_order: Sequence[int],
    max_delay: int,
    pace: int = 1,
    fits_friction: bool = False,
) -> Fit | None:
    """The best of the fits with each delay; None while there is too little to go on.

    `pace` is how many samples it takes for as much to happen as usually does in one. Friction
    can be fitted only for one machine: among several, it would take up their differences.
    """
    lengths = [len(recording.commands) - recording.lead for recording in recordings]
    for window in range(_WINDOW * pace, _SHORTEST_WINDOW * pace - 1, -pace):
        count = sum(max(length - window + 1, 0) for length in lengths)
        if count >= _FEWEST_WINDOWS:
            problems = [
                _Problem(recordings, second_order, delay, window, pace, fits_friction)
                for delay in range(max_delay + 1)
            ]
            return min((problem.solve() for problem in problems), key=lambda pair: pair[0])[1]
    return None


def _windows(rows: np.ndarray, length: int, block: int) -> np.ndarray:
    """One for each start. It holds the mean of each `block` rows in turn, which keeps it small."""
    means = sliding_window_view(rows, block, axis=0).mean(axis=2)
    windows = sliding_window_view(means, length - block + 1, axis=0)[..., ::block]
    return windows.transpose(0, 2, 1).reshape(len(windows), windows[0].size)


class _Problem:
    """Time is in samples. The unknowns give each output's highest derivative from the state,
    the command, and the direction in which each output of second order moves. Without that last,
    dry friction would pass for strong damping, which is not there at speed. A constant is added for
    each episode: a sensor's offset, a slope, a load."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        second_order: Sequence[int],
        delay: int,
        window: int,
        pace: int,
        fits_friction: bool,
    ) -> None:
        self._delay, self._window, self._second_order = delay, window, list(second_order)
        self._pace = pace
        self._output_count = recordings[0].outputs.shape[1]
        episodes = []  # a row is one window: its outputs, its commands, and its directions
        rubbing = self._second_order * fits_friction
        self._input_count = 1 + len(rubbing)
        for recording in recordings:
            if len(recording.commands) - recording.lead >= window:
                acting = np.pad(recording.commands, (delay, 0))[: len(recording.commands)]
                moving = recording.outputs[:, rubbing]
                # Over a whole block: in one fast sample, a slow movement shows no step at all.
                ahead = np.pad(moving, ((pace // 2, pace - pace // 2), (0, 0)), "edge")
                directions = np.sign(ahead[pace:] - ahead[:-pace])
                parts = (recording.outputs, pace), (acting[:, np.newaxis], 1), (directions, pace)
                rows = np.hstack([_windows(part, window, block) for part, block in parts])
                episodes.append(rows[recording.lead :])
        if sum(map(len, episodes)) < _WINDOWS_PER_CONSTANT * len(episodes):
            episodes = [np.concatenate(episodes)]
        # Errors are linear in the rows, so a few rows with the same sums of products serve for all.
        self._window_count = sum(map(len, episodes))
        means = np.array([rows.mean(axis=0) for rows in episodes])
        self._mean = np.concatenate(episodes).mean(axis=0)
        within = np.concatenate([rows - mean for rows, mean in zip(episodes, means, strict=True)])
        between = means * np.sqrt([[len(rows)] for rows in episodes])
        self._within, self._between = (np.linalg.qr(rows, "r") for rows in (within, between))
        self._size = self._output_count + len(second_order)
        self._driven = list(range(self._output_count))
        for rate, output in enumerate(second_order, self._output_count):
            self._driven[output] = rate

    def solve(self) -> tuple[float, Fit]:
        """The fit, after how unlikely it is."""
        from scipy.optimize import least_squares

        pace, blocks = self._pace, self._window // self._pace

        def residuals(unknowns: np.ndarray, noise: np.ndarray) -> np.ndarray:
            errors = self._errors(unknowns, noise)[0].ravel() / np.sqrt(blocks)
            return np.concatenate([errors, _PRIOR_WEIGHT * unknowns / prior])

        # A system that is sampled fast enough changes by no more than this in a sample.
        reach = np.where(np.arange(self._size + 1) < self._output_count, 0.05, 0.2)
        orders = 1 + np.isin(np.arange(self._output_count), self._second_order)
        is_rate = np.isin(np.arange(self._size + 1), range(self._output_count, self._size))
        prior = reach * float(pace) ** (is_rate - orders[:, np.newaxis])
        frictions = np.full((self._output_count, self._input_count - 1), _FRICTION_REACH / pace**2)
        prior = np.hstack([prior, frictions]).ravel()
        unknowns = np.zeros(len(prior))
        noise = np.full(self._output_count, 1e-2)
        for _ in range(2):  # the second time, each output is weighed by the noise found in it
            unknowns = least_squares(
                residuals,
                unknowns,
                bounds=(-2, 2),
                x_scale=prior,
                args=(noise,),
                max_nfev=25,
                ftol=1e-5,
            ).x
            squares = np.square(self._errors(unknowns, noise)[0]).sum(axis=0)
            noise = noise * np.sqrt(squares / (self._window_count * blocks)) + 1e-6
        transition, drives, pushes = self._discretise(unknowns)
        to_drift = self._errors(unknowns, noise)[1] @ pushes.T
        drift, drifts = self._mean @ to_drift, self._between @ to_drift
        spread = drifts.T @ drifts / self._window_count - np.outer(drift, drift)
        unfitted = len(self._second_order) + 1 - self._input_count
        drive, frictions = drives[:, 0], np.pad(drives[:, 1:], ((0, 0), (0, unfitted)))
        fit = Fit(transition, drive, frictions, drift, spread, self._delay, noise * pace**0.5)
        return float(np.log(noise).sum()), fit

    def _discretise(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One sample's response to the state, to the inputs, and to the constants."""
        from scipy.linalg import expm

        size, count = self._size, self._output_count
        known = size + self._input_count
        rates = np.zeros((known + count,) * 2)
        rates[self._second_order, range(count, size)] = 1
        rates[self._driven, :known] = unknowns.reshape(count, known)
        rates[self._driven, range(known, known + count)] = 1
        step = np.asarray(expm(rates))[:size]
        return step[:, :size], step[:, size:known], step[:, known:]

    def _errors(self, unknowns: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is left of each window, in units of `noise`; and the map from rows to constants."""
        transition, drives, pushes = self._discretise(unknowns)
        size, window, pace = self._size, self._window, self._pace
        count, moving = self._output_count, self._input_count - 1
        # The columns are the initial state, the constants, each step's command, and the directions.
        commands, directions = size + count, size + count + window
        response, responses = np.eye(size, directions + window // pace * moving), []
        for step in range(window):
            responses.append(response[:count] / noise[:, np.newaxis])
            response = transition @ response
            response[:, size:commands] += pushes
            response[:, commands + step] += drives[:, 0]
            response[:, directions + step // pace * moving :][:, :moving] += drives[:, 1:]
        means = np.reshape(responses, (window // pace, pace, count, -1)).mean(axis=1)
        to_start, to_constants, to_inputs = np.split(np.vstack(means), [size, commands], 1)

        to_errors = np.vstack([np.diag(np.tile(1 / noise, window // pace)), -to_inputs.T])
        unexplained = np.eye(len(to_start)) - to_start @ np.linalg.pinv(to_start)
        to_errors, to_constants = to_errors @ unexplained, unexplained @ to_constants
        to_estimates = to_errors @ np.linalg.pinv(to_constants).T
        between = self._between @ (to_errors - to_estimates @ to_constants.T)
        errors = np.vstack([self._within @ to_errors, between])
        return errors.reshape(-1, self._output_count), to_estimates
