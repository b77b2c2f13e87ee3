"""Choosing the orders, the delays, the zeros and the frictions, by the evidence for each model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from .canonical_form import CanonicalForm, Dynamics
from .estimation import Estimate, estimate
from .likelihood import LEAST_NOISE, Data
from .recordings import LONGEST_DELAY, Recording, first_delays, white_stride

_FEWEST_SAMPLES = 12
_SHORTEST_RECORDING = 4
_SEARCH_SAMPLES = 2400  # the newest so many choose the structure
_HIGHEST_ORDER = 6  # of one output
# A machine is never quite linear, so enough data would justify any order.
_WORTH, _WORTH_PER_SAMPLE = 3.0, 0.005  # of the log evidence
_SAME_RESPONSE = 0.2, 0.08  # a relative change; the second is for a clear gain
_CLEAR = 0.05  # of the log evidence, for each sample
_SIGNIFICANT, _KNOWN = 3.0, 0.05  # standard errors; and such an error over the largest coefficient
_PLENTY = 1000  # samples; with fewer, even the coefficient of a fall may not be significant
_REVERSING = 0.1  # of the samples, on each side of zero
_FIRST_NOISE, _FIRST_BANDWIDTH = 0.003, 1.5  # at least; and per time unit
_SOONER = 1.5  # samples at the usual pace
_SIDE_POLES = 0.3, 2.0  # per time unit


@dataclass(frozen=True)
class IdentifiedModel:
    mean: Dynamics
    episodes: Dynamics  # with a first axis for the recordings that were long enough
    delays: tuple[int, ...]
    orders: tuple[int, ...]  # of each output
    speeds: tuple[int, ...]  # the state whose sign is each output's direction of movement
    noises: np.ndarray  # the standard deviation of each output's sensor


def identify(
    recordings: Sequence[Recording],
    max_delay: int,
    second_order: Sequence[int] = (),
    cyclic: Sequence[int] = (),
    pace: float = 1,
    is_one_machine: bool = False,
    zeros: np.ndarray | None = None,
) -> IdentifiedModel | None:
    """None while there is too little to go on.

    Delays up to `max_delay` are looked for from the first, and longer ones as the data grow.
    The outputs in `second_order` are known to be at least so, and nothing depends on those in
    `cyclic`. `pace` is how many samples it takes for as much to happen as usually does in one.
    `zeros` has each output's value when its signal is 0, which is where a speed changes direction.
    """
    recordings = _informative(recordings, pace)
    if sum(map(len, recordings)) < _FEWEST_SAMPLES * pace:
        return None
    outputs = recordings[0].outputs.shape[1]
    delays = first_delays(recordings, max_delay)
    zeros = np.zeros(outputs) if zeros is None else zeros
    data = Data(recordings, white_stride(recordings, pace), int(delays.max()) + 2, zeros)
    older = np.cumsum([*map(len, recordings[::-1])]) < _SEARCH_SAMPLES
    search = _Search(
        data._replace(recordings=recordings[-older.sum() - 1 :]),
        cyclic,
        pace,
        is_one_machine,
        delays,
    )
    orders = tuple(1 + (index in second_order) for index in range(outputs))
    guesses = [delays] + [np.minimum(delays, 1)] * bool(delays.max() > max_delay)
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        best = search.best(orders, guesses)
        best = estimate(best, data, is_one_machine)
        return _model(estimate(_pruned(best, data), data, is_one_machine))
    return None


def _informative(recordings: Sequence[Recording], pace: float) -> list[Recording]:
    """Short ones end in a fall, far from where the model is needed. They go once they are few."""
    usable = [item for item in recordings if len(item) >= max(_SHORTEST_RECORDING, 2 * pace)]
    longest = max(map(len, usable), default=0)
    long = [item for item in usable if len(item) > longest / 2]
    return long if sum(map(len, long)) > 0.8 * sum(map(len, usable)) else usable


class _Search:
    def __init__(
        self,
        data: Data,
        cyclic: Sequence[int],
        pace: float,
        is_one_machine: bool,
        delays: np.ndarray,
    ) -> None:
        self._data, self._cyclic, self._pace = data, list(cyclic), pace
        self._is_one_machine, self._longest_delays = is_one_machine, delays
        self._worth = _worth(data)
        above = (np.vstack([item.outputs for item in data.recordings]) > data.zeros).mean(axis=0)
        self._reverses = np.minimum(above, 1 - above) > _REVERSING

    def best(self, orders: tuple[int, ...], delays: Sequence[np.ndarray]) -> Estimate:
        """Forward selection: the output that gains most gets another state, while that pays.

        Each of `delays` is a guess to start from. Raises LinAlgError.
        """
        best = min((self._fitted(orders, guess) for guess in delays), key=self._score)
        rising = [*range(len(orders))]
        while rising := [i for i in rising if best.form.orders[i] < _HIGHEST_ORDER]:
            tried = {index: self._raised(best, index, 1) for index in rising}
            index = min(rising, key=lambda index: self._score(tried[index]))
            if rising := [i for i in rising if self._is_better(tried[i], best)]:
                best = min((tried[i] for i in rising), key=self._score)
            # A resonance takes two states, and one of them alone may gain nothing.
            elif len(orders) == 1 and self._is_better(twice := self._raised(best, index, 2), best):
                best, rising = twice, [index]
        if not np.isfinite(best.misfit):
            raise np.linalg.LinAlgError("no model fits")
        return best

    def _score(self, model: Estimate) -> float:
        has_zeros = (model.is_free & model.form.is_zero).any()
        return model.misfit + self._worth * (model.form.size + has_zeros)

    def _is_better(self, larger: Estimate, smaller: Estimate) -> bool:
        """More states also colour the noise better, which is of no use to a controller."""
        if not self._score(larger) < self._score(smaller):
            return False
        new, old = (item.form.frequency_response(item.mean) for item in (larger, smaller))
        change, size = (np.linalg.norm(item, axis=2) for item in (new - old, new))
        is_clear = smaller.misfit - larger.misfit > _CLEAR * self._data.samples
        return not (change < _SAME_RESPONSE[bool(is_clear)] * size).all()

    def _raised(self, start: Estimate, output: int, more: int) -> Estimate:
        """By a lag, or by a slow mode that a zero nearly cancels, as a side tank is."""
        form, vector = start.form, start.mean
        for pole in _SIDE_POLES[:more]:
            form, vector = form.with_cancelled_pole(vector, output, pole)
        # What the smaller model lacked passed for delay, and a start that is too late stays so.
        delays = np.minimum(form.parts(vector).delays, self._longest_delays) - _SOONER * self._pace
        lagging = self._fitted(form.orders, delays.clip(0))
        # A slow filter can miss a fast lag. That shows where more states fit clearly worse.
        if len(form.orders) == 1 or lagging.misfit > start.misfit + _CLEAR * self._data.samples:
            faster = self._fitted(form.orders, delays.clip(0), form.time_unit / 2)
            lagging = min(lagging, faster, key=self._score)
        side = Estimate.starting_at(form, self._is_free(form), vector)
        return self._with_zeros_if_better(side, lagging)

    def _fitted(
        self, orders: tuple[int, ...], delays: np.ndarray, bandwidth: float = _FIRST_BANDWIDTH
    ) -> Estimate:
        """Without zeros unless they pay, since a zero and a delay can pass for each other."""
        form = CanonicalForm(orders, len(delays), self._pace)
        is_plain = self._is_free(form) & ~form.is_zero
        is_held = form.filled(*[False] * 3, *[True] * 5).flat()
        first = self._integrators(form, delays, bandwidth)
        rough = Estimate.starting_at(form, is_plain & ~is_held, first)
        with suppress(np.linalg.LinAlgError):
            rough = estimate(rough, self._data, True, 3)
        fractional = self._estimate(replace(rough, is_free=is_plain))
        plain = self._with_whole_delays(fractional)
        if max(orders) == 1:
            return plain
        return self._with_zeros_if_better(replace(fractional, is_free=self._is_free(form)), plain)

    def _with_zeros_if_better(self, start: Estimate, rival: Estimate) -> Estimate:
        """With zeros, a short chain's second state need not be a speed, so it gets no friction."""
        is_fixed = start.form.filled(*[False] * 8)
        is_fixed.frictions[:, np.isin(start.form.orders, (2, 3))] = True
        fractional = self._estimate(start.fixing(is_fixed.flat(), 0 * start.mean))
        if not self._is_better(fractional, rival):
            return rival
        whole = self._with_whole_delays(fractional)
        if not self._is_better(whole, rival):
            return rival
        # Its poles may be all that the rival lacked.
        plain = replace(fractional, is_free=self._is_free(start.form))
        plain = self._estimate(plain.fixing(start.form.is_zero, 0 * start.mean))
        if not self._is_better(plain, rival):
            return whole
        plain = self._with_whole_delays(plain)
        return whole if self._is_better(whole, plain) else plain

    def _is_free(self, form: CanonicalForm) -> np.ndarray:
        is_free = form.filled(*[True] * 8)
        is_free.feedback[:, self._cyclic] = False
        is_free.frictions[:, np.equal(form.orders, 1) & ~self._reverses] = False
        return is_free.flat()

    def _integrators(self, form: CanonicalForm, delays: np.ndarray, bandwidth: float) -> np.ndarray:
        """Bare ones, under a filter of a moderate bandwidth. The fit is nearly linear there.

        A faster filter would take a sensor's noise for a fast pole, and the fit would keep that.
        But an output of first order, such as a motor's speed, may well settle within a sample.
        """
        start = form.filled(*[0.0] * 7, -7.0)
        start.delays[:], start.gains[form.ends] = delays, 1e-3
        jitter = np.vstack([np.diff(item.outputs, 3, axis=0) for item in self._data.recordings])
        start.sensor_noises[:] = np.log(np.maximum(jitter.std(axis=0) / 20**0.5, _FIRST_NOISE))
        orders = np.array(form.orders)
        bandwidths = np.where(orders == 1, form.time_unit, bandwidth)
        start.process_noises[:] = start.sensor_noises + orders * np.log(bandwidths)
        return start.flat()

    def _with_whole_delays(self, start: Estimate) -> Estimate:
        whole = start.mean.copy()
        delays = start.form.parts(whole).delays
        delays[:] = np.rint(delays).clip(0, LONGEST_DELAY)
        is_delay = start.form.filled(*[False] * 4, True, *[False] * 3).flat()
        return self._estimate(start.fixing(is_delay, whole))

    def _estimate(self, start: Estimate) -> Estimate:
        with suppress(np.linalg.LinAlgError):
            return estimate(start, self._data, self._is_one_machine)
        return replace(start, misfit=np.inf)


def _worth(data: Data) -> float:
    return _WORTH + _WORTH_PER_SAMPLE * min(data.samples, _SEARCH_SAMPLES)


def _pruned(full: Estimate, data: Data) -> Estimate:
    """Without the coefficients that are known to be near zero, and may well be zero.

    And without the frictions that may be chance, or that would drive a movement and not brake it.
    """
    form, parts, errors = full.form, full.form.parts(full.mean), full.form.parts(full.errors)
    braking = -np.sign(form.sampled(parts)[0].B[form.speeds].T) * parts.frictions
    is_pruned, least = form.filled(*[False] * 8), (2 * _worth(data)) ** 0.5  # standard errors
    is_pruned.frictions[:] = braking < least * errors.frictions
    for name in ("feedback", "gains") * (data.samples * data.stride >= _PLENTY):
        size, error = np.abs(getattr(parts, name)), getattr(errors, name)
        getattr(is_pruned, name)[:] = (size < _SIGNIFICANT * error) & (error < _KNOWN * size.max())
    return full.fixing(is_pruned.flat(), 0 * full.mean)


def _model(best: Estimate) -> IdentifiedModel:
    form, parts = best.form, best.form.parts(best.mean)
    assert best.innovations is not None
    noises = np.hypot(np.exp(parts.sensor_noises), LEAST_NOISE)
    return IdentifiedModel(
        mean=form.sampled(parts)[0],
        episodes=form.sampled(form.parts(best.episodes))[0],
        delays=tuple(int(delay) for delay in parts.delays),
        orders=form.orders,
        speeds=tuple(form.speeds),
        noises=np.minimum(noises, best.innovations),
    )
