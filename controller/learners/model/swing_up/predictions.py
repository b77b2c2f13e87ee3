"""The recorded episodes beside what the fit predicts of them, for the report."""

from collections.abc import Sequence

import numpy as np

from ....jit import Floats, FloatTable, compiled, kernel
from .equations import advance
from .fit import PendulumFit
from .simulation import readout_of, substeps_of

_RUN_AWAY = 1e12


def with_predictions(recordings: Sequence[np.ndarray], fit: PendulumFit | None) -> np.ndarray:
    """The rows of `History.trials`. A prediction runs free for half a swing."""
    parts = []
    for number, rows in enumerate(recordings):
        predicted = np.full((len(rows), rows.shape[1] - 1), np.nan)
        for index, motion in enumerate(fit.motions if fit else ()):
            if fit and motion.recording is rows:
                predicted[1:-1] = _predicted(fit, index)
        parts.append(np.column_stack([np.full(len(rows), number), rows, predicted]))
    return np.vstack(parts).astype(np.float32)


def _predicted(fit: PendulumFit, episode: int) -> np.ndarray:
    motion, interface = fit.motions[episode], fit.coordinates.interface
    states, steps = motion.states.copy(), fit.steps_in(0.5)
    acting = fit.actuator.acting(motion.commands)[1:]
    run = compiled(_run_free)
    run(fit.episodes[episode], states, acting, interface.period_s, substeps_of(fit), steps)
    states[::steps] = states[~(np.abs(states).max(axis=1) < _RUN_AWAY)] = np.nan
    shown = np.column_stack(
        [states, np.ones(len(states)), np.cos(states[:, 0]), np.sin(states[:, 0])]
    )
    columns = zip(interface.signals, readout_of(fit) @ shown.T, strict=True)
    return np.column_stack([signal.reduced(column) for signal, column in columns])


@kernel
def _run_free(
    w: Floats, states: FloatTable, acting: Floats, period_s: float, substeps: int, steps: int
) -> None:
    """Overwrites the states, but for one in every `steps`."""
    for row in range(1, len(states)):
        if row % steps:
            for index in range(states.shape[1]):
                states[row, index] = states[row - 1, index]
            advance(w, states[row], acting[row - 1], period_s, substeps)
