"""Distortions of a command or a signal that no task can hold. A fit tries them only to name one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, compress, product

import numpy as np
import scipy

from .samples import Samples
from .unknowns import Role, Unknown

_KNOTS = np.array([0.2, 0.35, 0.5, 0.65, 0.8])  # of a command's swing
_FIRST_RATE = 0.1  # of a command's largest step
_FIRST_GAP = 0.05  # of a signal's deviation
_OCTAVES = [[x / 2] for x in range(-14, 8)]
_MOST = 8.0  # of any coefficient
_NODES = 9  # of a force's curve
_SMOOTHING_ROWS = 9  # of a signal's rate


@dataclass(frozen=True)
class Distortion:
    of: str  # the command or signal that it changes
    cause: str  # in words
    apply: Callable[..., np.ndarray]  # to a column, with the coefficients
    starts: Sequence[Sequence[float]]  # of the coefficients, from which the best is fitted
    is_like_delay: bool = False
    is_like_drag: bool = False

    @cached_property
    def names(self) -> list[str]:
        return [f"{self.cause} {index}" for index in range(len(self.starts[0]))]

    @property
    def unknowns(self) -> list[Unknown]:
        return [Unknown(name, Role.NUISANCE, 0.0, 1.0, -_MOST, _MOST) for name in self.names]

    def applied(self, name: str, column: np.ndarray, values: Mapping[str, float]) -> np.ndarray:
        """What a command acts as, or what a signal truly was."""
        return self.apply(column, *map(values.get, self.names)) if name == self.of else column


def distortions(samples: Samples, commands: Sequence[str]) -> Iterator[Distortion]:
    modes = [*product((-0.5, 0.5), [0.0], np.arange(-5, 3, 0.25).tolist(), [-1.0])]
    for name in compress(commands, np.ptp(samples.commands, axis=0)):
        of = partial(Distortion, name)
        yield of(
            f"{name} does not act in proportion, as if it saturated", _curve, [[0] * len(_KNOTS)]
        )
        yield of(f"{name} acts with a limited rate of change", _rate_limit, _OCTAVES, True)
        yield of(f"the effect of {name} drifts with time", _drift, [[0] * 4])
        yield of(f"{name} acts before the row that it is logged in", _lead, [[0], [1], [3]])
        yield of(f"{name} acts through a lag", _lag, _OCTAVES, True)
        yield of(f"{name} drives a resonance", _resonance, modes)
    for name in samples.names:
        yield Distortion(name, f"the sensor of {name} is not linear", _sensor_curve, [[0] * 4])


def state_dependent(
    samples: Samples, commands: Sequence[str], simulated: np.ndarray
) -> list[Distortion]:
    """They read the simulated signals. With measured ones, a free run could follow the log."""
    found = []
    for signal, column in zip(samples.names, simulated.T, strict=True):
        rows, every = np.flatnonzero(np.isfinite(column)), np.arange(len(column))
        level, middles = (np.interp(at, rows, column[rows]) for at in (every, every + 0.5))
        backlash = partial(_backlash, level)
        found.append(Distortion(signal, f"{signal} has backlash", backlash, _OCTAVES))
        for words, of in (signal, middles), (f"the rate of {signal}", _rate(middles)):
            load, zeros = partial(_load, _hats(of)), [[0] * _NODES]
            found += [
                Distortion(
                    name,
                    f"a load on {name} depends on {words}",
                    load,
                    zeros,
                    is_like_drag=of is not middles,
                )
                for name in commands
            ]
    return found


def _curve(sent: np.ndarray, *changes: float) -> np.ndarray:
    """Piecewise linear. Its slope changes at each knot, and stays 1 where the command is least."""
    knots, origin = sent.min() + _KNOTS * np.ptp(sent), np.clip(0.0, sent.min(), sent.max())
    beyond = sent[:, None] - knots
    return sent + np.where(knots > origin, np.maximum(beyond, 0), np.minimum(beyond, 0)) @ changes


def _drift(sent: np.ndarray, *changes: float) -> np.ndarray:
    """Of the gain and of the offset: in proportion to the time, and to its square."""
    time = np.linspace(0, 1, len(sent))
    gain, offset = np.reshape(changes, (2, 2)) @ [time, time**2]
    return sent * (1 + gain) + offset * np.ptp(sent)


def _rate_limit(sent: np.ndarray, octaves: float) -> np.ndarray:
    most = float(_FIRST_RATE * np.abs(np.diff(sent)).max() * 2**octaves)
    steps = accumulate(sent.tolist(), lambda last, new: min(max(new, last - most), last + most))
    return np.fromiter(steps, float)


def _lead(sent: np.ndarray, rows: float) -> np.ndarray:
    index = np.arange(len(sent))
    return np.interp(index + 1 + rows, index, sent)


def _lag(sent: np.ndarray, octaves: float) -> np.ndarray:
    """Of 8 rows, times 2 to this power."""
    return _filtered(sent, -(2.0**-octaves) / 8)


def _resonance(sent: np.ndarray, a: float, b: float, octaves: float, damping: float) -> np.ndarray:
    """Plus one mode, of a third of a radian in each row times 2 to the power of `octaves`."""
    mode = sent - _filtered(sent, 2.0**octaves / 3 * complex(-0.1 * 2.0**damping, 1))
    return sent + a * np.real(mode) + b * np.imag(mode)


def _filtered(sent: np.ndarray, pole: complex) -> np.ndarray:
    """Through a first-order filter of unit gain, whose pole is per row."""
    left = np.exp(pole)
    return sent[0] + np.asarray(scipy.signal.lfilter([1 - left], [1, -left], sent - sent[0]))


def _load(hats: np.ndarray, sent: np.ndarray, *sizes: float) -> np.ndarray:
    return sent + np.ptp(sent) / 4 * hats @ sizes


def _hats(column: np.ndarray) -> np.ndarray:
    """A basis of the piecewise-linear functions of the column."""
    nodes = np.linspace(column.min(), column.max(), _NODES)
    return np.column_stack([np.interp(column, nodes, row) for row in np.eye(_NODES)])


def _rate(column: np.ndarray) -> np.ndarray:
    """For each row. A median takes out the jump from one window to the next."""
    return scipy.ndimage.median_filter(np.gradient(column), _SMOOTHING_ROWS)


def _backlash(level: np.ndarray, read: np.ndarray, octaves: float) -> np.ndarray:
    """The play operator."""
    gap = float(_FIRST_GAP * level.std() * 2**octaves)
    steps = accumulate(level.tolist(), lambda last, new: min(max(last, new - gap), new + gap))
    return read + level - np.fromiter(steps, float)


def _sensor_curve(read: np.ndarray, *sizes: float) -> np.ndarray:
    """Less a polynomial that is orthogonal to every straight line, so it cannot shrink the log."""
    is_read, result = np.isfinite(read), read.copy()
    centred = read[is_read] - read[is_read].mean()
    powers = np.vander(centred / (centred.std() or 1), 2 + len(sizes), increasing=True)
    result[is_read] -= 0.1 * np.linalg.norm(centred) * np.linalg.qr(powers)[0][:, 2:] @ sizes
    return result
