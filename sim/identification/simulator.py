"""A task's plant, driven by a log's commands, with any values for its numbers."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from ...controller.jit import compiled, is_kernel
from ..engine import MAX_DELAY_SAMPLES, Interrupts
from ..plants import start_of
from ..task import Task
from .entries import Entries
from .observer import follow, new_observer, run_free
from .samples import Samples
from .start import first_readings, nearest_start
from .unknowns import EARLIER_COMMAND, Role, Unknown, delay_name

Values = Mapping[str, float]
_SIZING_STEPS = 20
_FIRST_DISTURBANCE = 0.03  # of a state's size: so large that even a poor guess follows the log
_FINEST, _COARSEST = 1e-5, 100.0  # noise or disturbance, in sizes of its signal or state


class Simulator:
    """`given` has the task's own value for each name that `run` reads, but for those of noise."""

    def __init__(self, task: Task, samples: Samples, interrupts: Interrupts) -> None:
        self.samples = samples
        self.delay = delay_name(task)
        self.states = list(task.model.states)
        self._interrupts = interrupts
        self._task, self._entries = task, Entries(task)
        model, nominal = task.model, task.parameters().nominal
        self._slots = {n: model.slot_of(n) for n, v in nominal.items() if isinstance(v, float)}
        self.given = {name: nominal[name] for name in self._slots} | self._entries.given
        for name, flaws in task.flaws.items():
            self.given |= {f"{name}.{key}": value for key, value in flaws.nominal.items()}
        self.given[EARLIER_COMMAND] = task.interface.command.safe
        self._observer = new_observer(
            outputs=[list(task.outputs).index(name) for name in samples.names],
            output_count=len(task.outputs),
            slots=[model.slot_of(state.field) for state in model.states.values()],
            input_slots=[self._slots[name] for name in samples.input_names],
        )
        starts = map(start_of, self.states)
        self._start_slots = [self._slots[name] for name in starts if name in self._slots]
        self.rebuild(self.given)
        self._follow = run_free
        if is_kernel(self._plant.step):
            compiled(self._plant.reset)
            compiled(self._plant.step)
            self._follow = compiled(follow)
        spans = [np.ptp(task.interface.span(name)) for name in samples.names]
        low, high = np.nanquantile(samples.signals, [0.01, 0.99], axis=0)
        self.signal_sizes = np.maximum((high - low) / 4, 1e-3 * np.array(spans))
        self._observer.sizes[:] = self._state_sizes()

    def rebuild(self, values: Values) -> None:
        """Other values may need finer steps; and a linear plant's are built into it."""
        task, period_s = self._task, self.samples.period_s
        model = self._entries.model(values, period_s) if self._entries.keys else task.model
        nominal = {**task.parameters().nominal, **{name: values[name] for name in self._slots}}
        self._plant = model.new_plant(nominal, period_s, len(self.samples))
        model.silence(self._plant.memory)

    def noise_unknowns(self) -> list[Unknown]:
        names = [f"{name} noise" for name in self.samples.names]
        names += [f"{name} disturbance" for name in self.states]
        sizes = np.r_[self.signal_sizes, self._observer.sizes]
        guesses = np.r_[self.samples.roughness, _FIRST_DISTURBANCE * self._observer.sizes]
        ends = zip(_FINEST * sizes, _COARSEST * sizes, strict=True)
        return [
            Unknown(name, Role.NOISE, min(max(guess, 3 * low), high), low, low, high)
            for name, guess, (low, high) in zip(names, guesses, ends, strict=True)
        ]

    def run(
        self, values: Values, stretches: Sequence[range], signals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """What it expects of each sample from those of `signals` before it, and the variance.

        Each stretch starts afresh at its first row. That row, and all outside, get NaN.
        """
        if self._interrupts.received:  # raised within Numba, it could pass for the plant's error
            raise KeyboardInterrupt
        observer, names = self._observer, self.samples.names
        observer.noise[:] = [values[f"{name} noise"] ** 2 for name in names]
        observer.disturbance[:] = [values[f"{name} disturbance"] ** 2 for name in self.states]
        offsets = np.array([values[f"{name}.offset"] for name in names])
        commands, true = self._driven(values), signals - offsets
        expected, variances = np.full((2, *signals.shape), np.nan)
        # A user's plant may raise anything at values that make no sense. They then fit nothing.
        with suppress(Exception), np.errstate(all="ignore"):
            if self._entries.keys:
                self.rebuild(values)
            memories = self._plant.memory, self._plant.memory.copy(), observer.memory
            for stretch in stretches:
                self._start(values, stretch.start, true[stretch.start : stretch.stop])
                steps, after = slice(stretch[0], stretch[-1]), slice(stretch[1], stretch.stop)
                drive = commands[steps], self.samples.inputs[steps]
                tables = true[after], expected[after], variances[after]
                self._follow(self._plant.step, *memories, *drive, *tables)
        return expected + offsets, variances

    def _driven(self, values: Values) -> np.ndarray:
        """What acts on the plant. A delay that is no whole number shares a period between two."""
        name, sent = self._task.interface.command.name, self.samples.commands
        sent = np.r_[np.full(MAX_DELAY_SAMPLES + 1, values[EARLIER_COMMAND]), sent]
        sent = np.sign(sent) * np.maximum(np.abs(sent) - values[f"{name}.dead_band"], 0.0)
        whole, part = divmod(values[self.delay], 1.0)
        first, rows = MAX_DELAY_SAMPLES + 1 - int(whole), len(self.samples)
        late = (1 - part) * sent[first:][:rows] + part * sent[first - 1 :][:rows]
        return values[f"{name}.gain"] * late

    def _start(self, values: Values, row: int, signals: np.ndarray) -> None:
        """In a state that gives the first of these signals. Another would pass for an offset."""
        numbers, observer = self._plant.memory.view(np.float64), self._observer
        for name, slot in self._slots.items():
            numbers[slot] = values[name]
        numbers[observer.input_slots] = self.samples.inputs[row]
        start, sample = numbers[self._start_slots], first_readings(signals)
        if len(start) and not set(self.samples.names) <= set(self.states):
            start = nearest_start(lambda at: (self._reset(at) - sample) / self.signal_sizes, start)
        self._reset(start)
        for name, value in zip(self.samples.names, sample, strict=True):
            if name in self.states and math.isfinite(value):
                numbers[observer.slots[self.states.index(name)]] = value

    def _reset(self, start: np.ndarray) -> np.ndarray:
        """Returns the signals there."""
        observer = self._observer
        self._plant.memory.view(np.float64)[self._start_slots] = start
        observer.random.state = 0
        self._plant.reset(self._plant.memory, observer.random, observer.written)
        return observer.written[observer.outputs]

    def _state_sizes(self) -> list[float]:
        """How much a measured state varies in the log, and how large another gets in its steps."""
        if not self.states:
            return []
        plant, observer, samples = self._plant, self._observer, self.samples
        numbers, seen = plant.memory.view(np.float64), [np.zeros(len(self.states))]
        shown = [np.zeros(len(self.states))]  # the change that moves the signals by their sizes
        for first in np.linspace(0, len(samples) - _SIZING_STEPS, 20).astype(int):
            with suppress(Exception):
                self._start(self.given, first, samples.signals[first:] + self.signal_sizes)
                moved = numbers[observer.slots]
                self._start(self.given, first, samples.signals[first:])
                shown.append(moved - numbers[observer.slots])
                for command in samples.commands[first:][:_SIZING_STEPS].tolist():
                    plant.step(plant.memory, observer.random, np.array([command]), observer.written)
                    seen.append(numbers[observer.slots])
        sizes = np.quantile(np.nan_to_num(np.abs(seen), posinf=0.0), 0.75, axis=0)
        sizes = np.fmax(sizes, np.median(np.abs(shown), axis=0))
        measured = dict(zip(samples.names, self.signal_sizes, strict=True))
        return [
            measured.get(name, size or 1.0) for name, size in zip(self.states, sizes, strict=True)
        ]
