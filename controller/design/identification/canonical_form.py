"""A continuous-time model in observability canonical form, as a vector of parameters.

Each output heads a chain of integrators, as long as its order. The end of a chain is driven by
every state, the commands and a constant. Where the commands also enter the rest of it, there are
zeros. Every linear system can be written so, and one with fewer zeros has fewer parameters.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

_TIME_UNIT = 5  # samples at the usual pace; in this unit, most machines' coefficients are near 1
_TAYLOR_TERMS = 7
# Per time unit, and off the imaginary axis, where a slight shift of a resonance changes little.
_FREQUENCIES = np.array([0.25, 0.5, 1, 2, 3]) * np.exp(1j * np.pi / 3)


class Parameters(NamedTuple):
    """Each may have leading axes. The noises are logarithms of standard deviations."""

    feedback: np.ndarray  # of the states, at the end of each chain
    gains: np.ndarray  # of the commands, at each state
    constants: np.ndarray  # at the end of each chain: loads and sensor offsets
    frictions: np.ndarray  # added to each command while each output moves up
    delays: np.ndarray  # in samples; a fraction interpolates
    sensor_noises: np.ndarray
    process_noises: np.ndarray  # at the end of each chain
    load_drifts: np.ndarray  # a random walk at each command

    def flat(self) -> np.ndarray:
        return np.concatenate([np.ravel(part) for part in self])


class Dynamics(NamedTuple):
    """x = A x + B (the delayed commands + frictions (the directions of movement)) + drift

    x is the outputs, then the hidden states. Each may have leading axes.
    """

    A: np.ndarray
    B: np.ndarray
    frictions: np.ndarray
    drift: np.ndarray


@dataclass(frozen=True)
class CanonicalForm:
    orders: tuple[int, ...]  # of each output
    commands: int
    pace: float  # how many samples it takes for as much to happen as usually does in one

    @property
    def size(self) -> int:
        return sum(self.orders)

    @property
    def time_unit(self) -> float:
        return _TIME_UNIT * self.pace

    @cached_property
    def chains(self) -> list[list[int]]:
        """The states of each output: itself, its rate, and so on."""
        hidden = iter(range(len(self.orders), self.size))
        return [[i, *(next(hidden) for _ in range(n - 1))] for i, n in enumerate(self.orders)]

    @property
    def ends(self) -> list[int]:
        return [chain[-1] for chain in self.chains]

    @property
    def speeds(self) -> list[int]:
        """The state whose sign is each output's direction. One of first order may be a speed."""
        return [chain[:2][-1] for chain in self.chains]

    @property
    def is_zero(self) -> np.ndarray:
        """Which parameters are gains that make zeros."""
        parameters = self.filled(False, True, *[False] * 6)
        parameters.gains[self.ends] = False
        return parameters.flat()

    def filled(self, *values: float) -> Parameters:
        """With one value for each part."""
        return Parameters(*map(np.full, self._shapes, values))

    def parts(self, vectors: np.ndarray) -> Parameters:
        """Views of one vector, or of rows of them."""
        parts = (vectors[..., start:end] for start, end in pairwise(self._splits))
        shapes = (vectors.shape[:-1] + shape for shape in self._shapes)
        return Parameters(*map(np.reshape, parts, shapes))

    def sampled(self, parameters: Parameters) -> tuple[Dynamics, np.ndarray]:
        """With a zero-order hold. Then one sample's response to the constants."""
        step = _exponentials(self._rates(parameters) / self.time_unit)[..., : self.size, :]
        A, B, pushes = np.split(step, [self.size, self.size + self.commands], axis=-1)
        drift = (pushes @ parameters.constants[..., np.newaxis])[..., 0]
        return Dynamics(A, B, parameters.frictions, drift), pushes

    def frequency_response(self, vector: np.ndarray) -> np.ndarray:
        """At each frequency where a controller might work, from each command to each output."""
        parameters = self.parts(vector)
        dynamics = self.sampled(parameters)[0]
        z = np.exp(_FREQUENCIES / self.time_unit)[:, np.newaxis, np.newaxis]
        states = np.linalg.solve(z * np.eye(self.size) - dynamics.A, dynamics.B[np.newaxis])
        return states[:, : len(self.orders)] * z**-parameters.delays

    def with_cancelled_pole(
        self, vector: np.ndarray, output: int, pole: float
    ) -> tuple["CanonicalForm", np.ndarray]:
        """The same response from one more state, w = a x + c, which the chain's end now follows.

        dw/dt = a dx/dt - pole (w - a x - c)
        """
        orders = tuple(order + (index == output) for index, order in enumerate(self.orders))
        larger, old = replace(self, orders=orders), self.parts(vector)
        places = np.zeros(self.size, int)  # of the old states among the new
        for before, after in zip(self.chains, larger.chains, strict=True):
            places[before] = after[: len(before)]
        a, end, added = old.feedback[output], self.ends[output], larger.ends[output]
        rates = self._rates(old)[: self.size]
        rates[end, : self.size] = rates[end, self.size + self.commands :] = 0
        of_states, of_commands, of_constants = np.split(a @ rates, [self.size, -len(orders)])
        new = larger.filled(*[0.0] * 8)
        new.feedback[:, places], new.gains[places] = old.feedback, old.gains
        new.feedback[output, places] = of_states + pole * a
        new.feedback[output, added], new.gains[added] = a[end] - pole, of_commands
        constants = old.constants.copy()
        constants[output] = of_constants @ old.constants + pole * old.constants[output]
        return larger, old._replace(
            feedback=new.feedback, gains=new.gains, constants=constants
        ).flat()

    def _rates(self, parameters: Parameters) -> np.ndarray:
        """Per time unit: a square matrix over the states, the commands and the constants."""
        size, known = self.size, self.size + self.commands
        total = known + len(self.orders)
        rates = np.zeros((*parameters.delays.shape[:-1], total, total))
        for chain in self.chains:
            rates[..., chain[:-1], chain[1:]] = 1
        rates[..., self.ends, :size] = parameters.feedback
        rates[..., :size, size:known] = parameters.gains
        rates[..., self.ends, range(known, total)] = 1
        return rates

    @cached_property
    def _shapes(self) -> list[tuple[int, ...]]:
        p, n, m = len(self.orders), self.size, self.commands
        return [(p, n), (n, m), (p,), (m, p), (m,), (p,), (p,), (m,)]

    @cached_property
    def _splits(self) -> list[int]:
        return np.cumsum([0, *map(prod, self._shapes)]).tolist()


def _exponentials(matrices: np.ndarray) -> np.ndarray:
    """By Taylor's series, scaling and squaring. SciPy's takes the matrices one at a time."""
    largest = np.nan_to_num(np.abs(matrices).sum(axis=-1).max())
    squarings = int(np.clip(np.ceil(np.log2(4 * largest + 1e-9)), 0, 30))
    scaled, identity = matrices / 2**squarings, np.eye(matrices.shape[-1])
    result = identity + scaled / _TAYLOR_TERMS
    for power in range(_TAYLOR_TERMS - 1, 0, -1):
        result = identity + scaled @ result / power
    for _ in range(squarings):
        result = result @ result
    return result
