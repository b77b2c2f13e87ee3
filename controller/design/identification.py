"""Multi-step least squares for A, B, the delays and the orders, from recorded episodes.

A one-step fit is biased by sensor steps and by feedback. Here the model is run through windows of
samples, each from the initial state that suits it best.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..jit import FloatTable

_WINDOW = 20  # samples
_SHORTEST_WINDOW = 4
_FEWEST_WINDOWS = 8
_LONGEST_DELAY = 32
_WINDOWS_PER_CONSTANT = 60  # with fewer, episodes share constants, which would hide slow dynamics
_FRICTION_REACH = 0.002  # a friction that changed an output's rate by more would stop it dead
_WORTH_AN_ORDER = 0.1  # of the misfit
_FIRST_ORDER_REACH = 10.0  # such an output, like a motor's speed, may settle within a sample
_PRIOR_WEIGHT = 10.0  # against noise-sized errors; it holds what the data leave open near zero


@dataclass(frozen=True)
class Recording:
    """One episode. Outputs and commands are scaled to about 1, and 0 is no command."""

    outputs: FloatTable
    commands: FloatTable
    lead: int = 0  # so many first samples are not fitted, since earlier commands still act in them


@dataclass(frozen=True)
class IdentifiedModel:
    """x = A x + B (the delayed commands) + frictions (the directions of movement) + drift

    x is the outputs, then the change per sample of each output of second order.
    """

    A: np.ndarray
    B: np.ndarray
    frictions: np.ndarray  # a column for each output of second order
    drift: np.ndarray
    drift_covariance: np.ndarray  # between episodes
    delays: tuple[int, ...]
    noises: np.ndarray  # the standard deviation of each output's residual

    @property
    def misfit(self) -> float:
        """The negative log likelihood of a sample, but for a constant."""
        return float(np.log(self.noises).sum())


def identify(
    recordings: Sequence[Recording],
    max_delay: int,
    second_order: Sequence[int] = (),
    cyclic: Sequence[int] = (),
    pace: int = 1,
    is_one_machine: bool = False,
) -> IdentifiedModel | None:
    """With the orders and delays that fit best; None while there is too little to go on.

    Each delay up to `max_delay` is tried, and longer ones while the fit improves.
    The outputs in `second_order` are known to be so, and nothing depends on those in `cyclic`.
    `pace` is how many samples it takes for as much to happen as usually does in one.
    """
    lengths = [len(recording.commands) - recording.lead for recording in recordings]
    if not (window := _longest_window(np.array(lengths), pace)):
        return None
    outputs, commands = (part.shape[1] for part in (recordings[0].outputs, recordings[0].commands))

    @cache
    def fitted(rated: tuple[int, ...], delays: tuple[int, ...]) -> IdentifiedModel:
        return _Problem(recordings, rated, cyclic, delays, window, pace, is_one_machine).solve()

    def best_of(rated: tuple[int, ...], delays: tuple[int, ...], varied: range) -> IdentifiedModel:
        """Over one delay for all the varied commands."""
        models: list[IdentifiedModel] = []
        for delay in range(_LONGEST_DELAY + 1):
            tried = tuple(delay if index in varied else kept for index, kept in enumerate(delays))
            models.append(fitted(rated, tried))
            is_improving = models[-1].misfit <= min(model.misfit for model in models)
            if delay >= max(max_delay, *delays) and not is_improving:
                break
        return min(models, key=lambda model: model.misfit)

    def with_best_delays(rated: tuple[int, ...]) -> IdentifiedModel:
        model = best_of(rated, (0,) * commands, range(commands))
        for index in range(commands):
            model = best_of(rated, model.delays, range(index, index + 1))
        return model

    known, rated = tuple(sorted(second_order)), tuple(range(outputs))
    simple = with_best_delays(known)
    # A lag that a model lacks passes for delay.
    sooner = tuple(max(delay - 1, 0) for delay in simple.delays)
    if fitted(rated, sooner).misfit > simple.misfit - _WORTH_AN_ORDER:
        return simple
    model = with_best_delays(rated)
    for index in sorted({*rated} - {*known}):
        fewer = tuple(other for other in rated if other != index)
        if fitted(fewer, model.delays).misfit < model.misfit + _WORTH_AN_ORDER:
            rated, model = fewer, fitted(fewer, model.delays)
    return model


def _longest_window(lengths: np.ndarray, pace: int) -> int:
    """That leaves enough windows, and most of the samples; 0 if there is none."""
    for window in range(_WINDOW * pace, _SHORTEST_WINDOW * pace - 1, -pace):
        used = lengths[lengths >= window]
        if (used - window + 1).sum() >= _FEWEST_WINDOWS and used.sum() >= 0.7 * lengths.sum():
            return window
    return 0


def _windows(rows: np.ndarray, length: int, block: int) -> np.ndarray:
    """One for each start. It holds the mean of each `block` rows in turn, which keeps it small."""
    means = sliding_window_view(rows, block, axis=0).mean(axis=2)
    windows = sliding_window_view(means, length - block + 1, axis=0)[..., ::block]
    return windows.transpose(0, 2, 1).reshape(len(windows), windows[0].size)


class _Problem:
    """Time is in samples. The unknowns give each output's highest derivative from the state,
    the commands, and the direction in which each output of second order moves. Without that last,
    dry friction would pass for strong damping, which is not there at speed. A constant is added for
    each episode: a sensor's offset, a slope, a load."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        second_order: Sequence[int],
        cyclic: Sequence[int],
        delays: tuple[int, ...],
        window: int,
        pace: int,
        is_one_machine: bool,
    ) -> None:
        self._delays, self._window, self._second_order = delays, window, list(second_order)
        self._pace, self._cyclic, self._is_one_machine = pace, list(cyclic), is_one_machine
        self._output_count = recordings[0].outputs.shape[1]
        episodes = []  # a row is one window: its outputs, its commands, and its directions
        self._input_count = len(delays) + len(second_order)
        for recording in recordings:
            if len(recording.commands) - recording.lead >= window:
                sent = zip(recording.commands.T, delays, strict=True)
                acting = np.column_stack([np.pad(u, (delay, 0))[: len(u)] for u, delay in sent])
                moving = recording.outputs[:, self._second_order]
                # Over a whole block: in one fast sample, a slow movement shows no step at all.
                ahead = np.pad(moving, ((pace // 2, pace - pace // 2), (0, 0)), "edge")
                directions = np.sign(ahead[pace:] - ahead[:-pace])
                parts = (recording.outputs, pace), (acting, 1), (directions, pace)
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

    def solve(self) -> IdentifiedModel:
        from scipy.optimize import least_squares

        pace, blocks, commands = self._pace, self._window // self._pace, len(self._delays)

        def residuals(unknowns: np.ndarray, noise: np.ndarray) -> np.ndarray:
            errors = self._errors(unknowns, noise)[0].ravel() / np.sqrt(blocks)
            # The prior has heavy tails, so that data can show a machine to be faster than usual.
            scores = _PRIOR_WEIGHT * unknowns / prior
            return np.concatenate([errors, np.where(is_held, scores, np.arcsinh(scores))])

        # A system that is sampled fast enough changes by no more than this in a sample.
        columns = np.arange(self._size + commands)
        reach = np.where(columns < self._output_count, 0.05, 0.2)
        orders = 1 + np.isin(np.arange(self._output_count), self._second_order)
        is_rate = np.isin(columns, range(self._output_count, self._size))
        prior = reach * float(pace) ** (is_rate - orders[:, np.newaxis])
        prior[orders == 1] = _FIRST_ORDER_REACH
        frictions = np.full((len(orders), self._input_count - commands), _FRICTION_REACH / pace**2)
        if not self._is_one_machine:  # or friction would take up their differences
            frictions /= 4
        # With heavy tails there, a false friction and a negative damping would cancel each other.
        is_held = np.hstack([0 * prior, frictions]).ravel() > 0
        prior = np.hstack([prior, frictions]).ravel()
        unknowns = np.zeros(len(prior))
        noise = np.full(self._output_count, 1e-2)
        for _ in range(2):  # the second time, each output is weighed by the noise found in it
            unknowns = least_squares(
                residuals,
                unknowns,
                bounds=(-4, 4),
                x_scale=prior.clip(max=0.2),
                args=(noise,),
                max_nfev=25,
                ftol=1e-5,
            ).x
            squares = np.square(self._errors(unknowns, noise)[0]).sum(axis=0)
            noise = noise * np.sqrt(squares / (self._window_count * blocks)) + 1e-6
        A, B, pushes = self._discretise(unknowns)
        to_drift = self._errors(unknowns, noise)[1] @ pushes.T
        drift, drifts = self._mean @ to_drift, self._between @ to_drift
        spread = drifts.T @ drifts / self._window_count - np.outer(drift, drift)
        B, frictions = np.hsplit(B, [commands])
        return IdentifiedModel(A, B, frictions, drift, spread, self._delays, noise * pace**0.5)

    def _discretise(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One sample's response to the state, to the inputs, and to the constants."""
        from scipy.linalg import expm

        size, count = self._size, self._output_count
        known = size + self._input_count
        rates = np.zeros((known + count,) * 2)
        rates[self._second_order, range(count, size)] = 1
        rates[self._driven, :known] = unknowns.reshape(count, known)
        rates[:, self._cyclic] = 0
        rates[self._driven, range(known, known + count)] = 1
        step = np.asarray(expm(rates))[:size]
        return step[:, :size], step[:, size:known], step[:, known:]

    def _errors(self, unknowns: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What is left of each window, in units of `noise`; and the map from rows to constants."""
        A, B, pushes = self._discretise(unknowns)
        size, window, pace = self._size, self._window, self._pace
        count, sent = self._output_count, len(self._delays)
        moving = self._input_count - sent
        # The columns are the initial state, the constants, each step's commands and directions.
        commands, directions = size + count, size + count + window * sent
        response, responses = np.eye(size, directions + window // pace * moving), []
        for step in range(window):
            responses.append(response[:count] / noise[:, np.newaxis])
            response = A @ response
            response[:, size:commands] += pushes
            response[:, commands + step * sent :][:, :sent] += B[:, :sent]
            response[:, directions + step // pace * moving :][:, :moving] += B[:, sent:]
        means = np.reshape(responses, (window // pace, pace, count, -1)).mean(axis=1)
        to_start, to_constants, to_inputs = np.split(np.vstack(means), [size, commands], 1)

        to_errors = np.vstack([np.diag(np.tile(1 / noise, window // pace)), -to_inputs.T])
        unexplained = np.eye(len(to_start)) - to_start @ np.linalg.pinv(to_start)
        to_errors, to_constants = to_errors @ unexplained, unexplained @ to_constants
        to_estimates = to_errors @ np.linalg.pinv(to_constants).T
        between = self._between @ (to_errors - to_estimates @ to_constants.T)
        errors = np.vstack([self._within @ to_errors, between])
        return errors.reshape(-1, self._output_count), to_estimates
