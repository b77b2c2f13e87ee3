"""The predictor of a prediction-error method: a task's plant along a log, at any parameters."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import scipy

from ...controller.jit import Bytes, compiled, is_kernel
from ..engine import MAX_DELAY_SAMPLES, Interrupts
from ..plants import start_of
from ..task import Task, edited, parse_task
from .distortions import Distortion
from .ekf import Run, Tables, new_ekf, run_all
from .matrix_entries import MatrixEntries
from .samples import Samples
from .unknowns import Role, Unknown, earlier_name, filtered_states, noise_name, process_noise_name

Values = Mapping[str, float]
_SCALING_STEPS = 20
_FIRST_PROCESS_NOISE = 0.03  # of a state's scale: so large that even a poor guess follows the log
_LEAST_NOISE, _MOST_NOISE = 1e-5, 100.0  # of the scale of its signal or state
# A signal that is a function of the state is known only as well as the filter's linearisation.
# Trusted further, it would contradict the other signals, and the filter would diverge.
_LEAST_COMPUTED = 1e-3
_LINEARISATIONS = 40
_NUDGE = 0.1  # of a scale: so wide that dry friction does not hide an instability
_RIDGE = 1e-6  # holds the start of a state that no signal shows
_NO_MATCH = 1e6  # in scales of a signal


class Predictor:
    """`given` has the task's own value for each name that `run` reads, but for those of noise."""

    def __init__(self, task: Task, samples: Samples, interrupts: Interrupts) -> None:
        self.samples = samples
        self.states = filtered_states(task)
        self._interrupts = interrupts
        self._distortion: Distortion | None = None
        self._task, self._entries = task, MatrixEntries(task)
        model, nominal = task.model, task.parameters().nominal
        self._slots = {n: model.slot_of(n) for n, v in nominal.items() if isinstance(v, float)}
        self.given = {name: nominal[name] for name in self._slots} | self._entries.given
        for name, imperfections in task.imperfections.items():
            self.given |= {f"{name}.{key}": value for key, value in imperfections.nominal.items()}
        self.given |= {earlier_name(item.name): item.safe for item in task.interface.commands}
        turns = {signal.name: signal.wrap or 0.0 for signal in task.interface.signals}
        # A linear plant's C may scale a state that has a signal's name.
        direct = [] if "C" in task.file.plant else self.states
        computed = [name for name in samples.names if name not in direct]
        self._state_of = {i: direct.index(n) for i, n in enumerate(samples.names) if n in direct}
        elements = dict(zip(computed, count(len(self.states)))) | dict(zip(direct, count()))
        self.rebuild(self.given)
        self._ekf = new_ekf(
            plant=self._plant,
            signal_indices=[list(task.outputs).index(name) for name in samples.names],
            output_count=len(task.outputs),
            elements=[elements[name] for name in samples.names],
            state_slots=model.state_slots if self.states else [],
            parameter_slots=self._slots.values(),
            input_slots=[self._slots[name] for name in samples.input_names],
            turns=[turns.get(name, 0.0) for name in (*self.states, *computed)],
        )
        starts = map(start_of, self.states)
        self._start_slots = [self._slots[name] for name in starts if name in self._slots]
        if is_kernel(self._plant.step):
            compiled(self._plant.reset)
            compiled(self._plant.step)
        spans = [np.ptp(task.interface.span(name)) for name in samples.names]
        low, high = np.nanquantile(samples.signals, [0.01, 0.99], axis=0)
        swings = np.minimum(high - low, samples.turns)
        self.signal_scales = np.maximum(swings / 4, 1e-3 * np.array(spans))
        self._ekf.scales[:] = self._state_scales()

    @property
    def state_scales(self) -> np.ndarray:
        return self._ekf.scales

    def extended(self, keys: Mapping[str, Any]) -> "Predictor":
        """For the task with these keys in its [plant]. Raises InputError."""
        task = self._task
        text = edited(task.text, {("plant", key): value for key, value in keys.items()})
        return Predictor(parse_task(text, task.name, task.folder), self.samples, self._interrupts)

    def distorted(self, distortion: Distortion) -> "Predictor":
        """Its values must have the distortion's coefficients too."""
        other = copy.copy(self)
        other._distortion = distortion
        return other

    def linearised(self, values: Values) -> list[tuple[np.ndarray, np.ndarray]]:
        """A and B of one step, by central differences at rows spread over the log."""
        found, acting, size = [], self._acting(values), len(self.states)
        offsets = [values[f"{name}.offset"] for name in self.samples.names]
        nudges = _NUDGE * np.r_[self._ekf.scales, acting.std(axis=0) + 1e-9]
        turns = np.where(self._ekf.turns, self._ekf.turns, 1e30)[:size]

        def after(point: np.ndarray) -> np.ndarray:
            memory = self._plant.memory.copy()
            memory.view(np.float64)[self._ekf.state_slots] = point[:size]
            self._plant.step(memory, self._ekf.random, point[size:], self._ekf.outputs)
            return memory.view(np.float64)[self._ekf.state_slots]

        rows = np.linspace(0, len(acting) - _SCALING_STEPS, _LINEARISATIONS).astype(int)
        for row in rows if size else ():
            with suppress(Exception), np.errstate(all="ignore"):  # as in `_runs`
                self._use_entries(values)
                self._start(values, row, self.samples.signals[row:][:_SCALING_STEPS] - offsets)
                state = self._plant.memory.view(np.float64)[self._ekf.state_slots]
                point = np.r_[state, acting[row]]
                moves = np.array([after(point + by) - after(point - by) for by in np.diag(nudges)])
                slopes = (moves - turns * np.rint(moves / turns)).T / (2 * nudges)
                if np.isfinite(slopes).all():
                    found.append((slopes[:, :size], slopes[:, size:]))
        return found

    def rebuild(self, values: Values) -> None:
        """Make the plant anew: other values may need finer steps, or other matrices."""
        task, period_s = self._task, self.samples.period_s
        model = self._entries.model(values, period_s) if self._entries.keys else task.model
        nominal = {**task.parameters().nominal, **{name: values[name] for name in self._slots}}
        self._plant = model.new_plant(nominal, period_s, len(self.samples))
        model.silence(self._plant.memory)
        self._built_with = {name: values[name] for name in self._entries.keys}

    def noise_unknowns(self) -> list[Unknown]:
        """The deviations of each signal's noise, and of each state's process noise."""
        names = [*map(noise_name, self.samples.names), *map(process_noise_name, self.states)]
        scales = np.r_[self.signal_scales, self._ekf.scales]
        guesses = np.r_[self.samples.noise_bounds, _FIRST_PROCESS_NOISE * self._ekf.scales]
        least, count = np.full(len(scales), _LEAST_NOISE), len(self.samples.names)
        if count > 1:
            least[[index for index in range(count) if index not in self._state_of]] = (
                _LEAST_COMPUTED
            )
        ends = zip(least * scales, _MOST_NOISE * scales, strict=True)
        return [
            Unknown(name, Role.NOISE, min(max(guess, 3 * low), high), low, low, high)
            for name, guess, (low, high) in zip(names, guesses, ends, strict=True)
        ]

    def run(
        self, values: Values, segments: Sequence[range], signals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's prediction from those of `signals` before it, and its variance.

        Each segment starts afresh at its first row. That row, and all outside, get NaN.
        """
        predicted, variances = self.run_each([values], segments, signals)
        return predicted[0], variances[0]

    def run_each(
        self, trials: Sequence[Values], segments: Sequence[range], signals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `run`, with a table for each trial. Several take about as long as one."""
        names = self.samples.names
        offsets = np.array([[[values[f"{name}.offset"] for name in names]] for values in trials])
        true = np.ascontiguousarray(signals - offsets)
        if self._distortion:
            for table, values in zip(true, trials, strict=True):
                for index, name in enumerate(names):
                    table[:, index] = self._distortion.applied(name, table[:, index], values)
            offsets = signals - true
        predicted, variances = np.full((2, *true.shape), np.nan)
        tables = Tables(
            np.concatenate([*map(self._acting, trials)]),
            np.ascontiguousarray(np.tile(self.samples.inputs, (len(trials), 1)), float),
            *(table.reshape(-1, len(names)) for table in (true, predicted, variances)),
        )
        with np.errstate(all="ignore"):
            run_all(self._plant, self._runs(trials, segments, true), tables)
        return predicted + offsets, variances

    def _runs(
        self, trials: Sequence[Values], segments: Sequence[range], signals: np.ndarray
    ) -> Iterator[Run]:
        """Each is started only when it is asked for: an FMU can be in one at a time."""
        ekf = self._ekf
        for number, values in enumerate(trials):
            if self._interrupts.received:  # raised within Numba, it could pass for the plant's
                raise KeyboardInterrupt
            ekf.R[:] = [values[noise_name(name)] ** 2 for name in self.samples.names]
            ekf.Q[:] = [values[process_noise_name(name)] ** 2 for name in self.states]
            # A user's plant may raise anything at values that make no sense. They then fit nothing.
            with suppress(Exception):
                self._use_entries(values)
                starts = self._starts(values, segments, signals[number])
                for segment, plant in zip(segments, starts, strict=True):
                    first = number * len(self.samples) + segment.start
                    yield Run(plant, ekf.memory.copy(), first, first + len(segment) - 1)

    def _starts(
        self, values: Values, segments: Sequence[range], signals: np.ndarray
    ) -> Iterator[Bytes]:
        """The plant's memory for each. If all signals are states, one reset serves for many."""
        is_direct = len(self._state_of) == signals.shape[1] and not self.samples.input_names
        slots = self._ekf.state_slots[[*self._state_of.values()]]
        readings = signals[[segment.start for segment in segments]]
        is_quick = np.isfinite(readings.sum(axis=1)) & is_direct
        for index, segment in enumerate(segments):
            if index and is_quick[index]:
                self._plant.memory.view(np.float64)[slots] = readings[index]
            else:
                self._start(values, segment.start, signals[segment.start : segment.stop])
            yield self._plant.memory.copy()

    def _use_entries(self, values: Values) -> None:
        if any(values[name] != entry for name, entry in self._built_with.items()):
            self.rebuild(values)

    def _acting(self, values: Values) -> np.ndarray:
        """The commands after dead band, delay, gain and offset. A fractional delay interpolates."""
        acting, rows = np.empty(self.samples.commands.shape), len(self.samples)
        for index, name in enumerate(self._task.interface.command_names):
            earlier = np.full(MAX_DELAY_SAMPLES + 1, values[earlier_name(name)])
            logged = self.samples.commands[:, index]
            logged = self._distortion.applied(name, logged, values) if self._distortion else logged
            sent = np.concatenate([earlier, logged])
            sent = np.sign(sent) * np.maximum(np.abs(sent) - values[f"{name}.dead_band"], 0.0)
            whole, fraction = divmod(values[f"{name}.delay_samples"], 1.0)
            first = len(earlier) - int(whole)
            late = (1 - fraction) * sent[first:][:rows] + fraction * sent[first - 1 :][:rows]
            acting[:, index] = values[f"{name}.gain"] * late + values[f"{name}.offset"]
        return acting

    def _start(self, values: Values, row: int, signals: np.ndarray) -> None:
        """Reset to a state that gives each signal's first reading; another would seem an offset."""
        numbers, ekf = self._plant.memory.view(np.float64), self._ekf
        for name, slot in self._slots.items():
            numbers[slot] = values[name]
        numbers[ekf.input_slots] = self.samples.inputs[row]
        readings = signals[np.isfinite(signals).argmax(axis=0), np.arange(signals.shape[1])]
        start = numbers[self._start_slots]
        if len(start) and len(self._state_of) < len(readings):
            start = self._start_showing(readings, start)
        self._reset(start)
        for signal, state in self._state_of.items():
            if math.isfinite(readings[signal]):
                numbers[ekf.state_slots[state]] = readings[signal]

    def _start_showing(self, readings: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Ridge least squares for the state, where signals are functions of it."""
        is_read = np.isfinite(readings)

        def residuals(start: np.ndarray) -> np.ndarray:
            errors = np.full(len(readings), _NO_MATCH)
            with suppress(Exception):  # a user's function may raise outside its domain
                errors = self.samples.shortest(self._reset(start) - readings) / self.signal_scales
            errors = np.where(np.isfinite(errors), errors, _NO_MATCH)
            return np.concatenate([errors[is_read], _RIDGE * (start - guess)])

        # `least_squares` takes longer than a run of the filter.
        return scipy.optimize.leastsq(residuals, guess, full_output=True)[0]

    def _reset(self, start: np.ndarray) -> np.ndarray:
        """Returns the signals there."""
        ekf = self._ekf
        self._plant.memory.view(np.float64)[self._start_slots] = start
        ekf.random.state = 0
        self._plant.reset(self._plant.memory, ekf.random, ekf.outputs)
        return ekf.outputs[ekf.signal_indices]

    def _state_scales(self) -> list[float]:
        """How much a measured state varies in the log, and how large another gets in short runs."""
        if not self.states:
            return []
        plant, ekf, samples = self._plant, self._ekf, self.samples
        numbers, visited = plant.memory.view(np.float64), [np.zeros(len(self.states))]
        changes = [np.zeros(len(self.states))]  # that move the signals by their scales
        for first in np.linspace(0, len(samples) - _SCALING_STEPS, 20).astype(int):
            with suppress(Exception):
                self._start(self.given, first, samples.signals[first:] + self.signal_scales)
                moved = numbers[ekf.state_slots]
                self._start(self.given, first, samples.signals[first:])
                changes.append(moved - numbers[ekf.state_slots])
                for commands in samples.commands[first:][:_SCALING_STEPS]:
                    plant.step(plant.memory, ekf.random, commands, ekf.outputs)
                    visited.append(numbers[ekf.state_slots])
        scales = np.quantile(np.nan_to_num(np.abs(visited), posinf=0.0), 0.75, axis=0)
        scales = np.fmax(scales, np.median(np.abs(changes), axis=0))
        measured = {state: self.signal_scales[signal] for signal, state in self._state_of.items()}
        return [measured.get(state, scale or 1.0) for state, scale in enumerate(scales)]
