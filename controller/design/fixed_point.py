"""Fixed-point realisations of a linear system, as `Linear` blocks.

Each state is scaled by its worst-case gain, so no input can saturate it. A gain has 16 bits, or 24
or 32 where its rounding would show in an output.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import floor, log2
from typing import Self

import numpy as np
import scipy

from ..interface import TOP_COUNT
from ..policy.blocks import STATE_LIMIT, Linear, Row, ScheduledLinear, StagedGain
from .recursion import impulse_response

WINDUP_SPANS = 64  # of its output, at which a pure integrator saturates
_MARGINAL = 2**-16  # a pole this near the unit circle has no useful worst case
_MARGINAL_STEPS, _STABLE_STEPS, _SUMMED_STEPS = 2**14, 2**22, 2**9
_WORST_CONDITION = 1e9  # of the eigenvectors
_NEGLECTED = (30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.0)  # worst effects of a rounding, in tolerances
_ROOM = 0.99 * 2**31


@dataclass(frozen=True)
class CountSystem:
    """y = C x + D v, then x = A x + B v, from x = S v. v is counts, and ends with a constant 1.

    In a start-up, the last outputs are innovations e, and x also gets that stage's G e.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray
    S: np.ndarray
    inputs: Sequence[str]
    bounds: np.ndarray  # a row for each input: its least count, its usual one, and its most
    outputs: Sequence[str]
    spans: np.ndarray  # of the outputs
    stages: Sequence[int]
    G: np.ndarray

    @property
    def radius(self) -> float:
        return float(np.abs(np.linalg.eigvals(self.A)).max(initial=0.0))

    @property
    def is_marginal(self) -> bool:
        return self.radius > 1 - _MARGINAL

    def in_basis(self, T: np.ndarray) -> Self:
        """For the state z, where x = T z."""
        A, B, S, G = (np.linalg.solve(T, item) for item in (self.A @ T, self.B, self.S, self.G))
        return replace(self, A=A, B=B, C=self.C @ T, S=S, G=G)


def realisations(system: CountSystem, tolerance: float) -> list[Linear]:
    """With the cheapest first. `tolerance` is a fraction of each output's span."""
    found: dict[str, Linear] = {}
    for basis in _bases(system):
        scaled = _scaled(system.in_basis(basis))
        for neglected in _NEGLECTED:
            block = _block(scaled, neglected * tolerance)
            found[repr(block)] = block
    return sorted(found.values(), key=lambda block: block.effort)


def row_for(gains: np.ndarray, bounds: np.ndarray, allowed_error: float = 0.0) -> Row:
    """`gains` are of the states, of the inputs with these bounds, and of a constant 1.

    A gain loses its lowest byte or two if that changes the row by no more than `allowed_error`.
    """
    states = len(gains) - len(bounds) - 1
    low, usual, high = np.vstack([np.tile([-STATE_LIMIT, 0, STATE_LIMIT], (states, 1)), bounds]).T
    gains, constant = gains[:-1], gains[-1]
    lift = np.where(np.arange(len(gains)) < states, 2.0**16, 1.0)  # a state's product drops 16 bits
    largest = np.abs(gains) @ np.maximum(-low, high) + abs(constant) + 1
    room = min(_ROOM / largest, (TOP_COUNT - 1) / np.abs(gains * lift).max(initial=1e-30))
    shift = min(floor(log2(room)), 30)
    per_unit = lift * 2.0**shift
    exact, reach = gains * per_unit * 2**16, np.maximum(high - usual, usual - low)
    stored = np.rint(exact)
    for unit in (2**8, 2**16):
        coarse = np.rint(exact / unit) * unit
        errors = np.abs(exact - coarse) / 2**16 / per_unit * reach
        stored = np.where(errors <= allowed_error, coarse, stored)
    # It is exact at the usual counts. Halves make up for each shift, which rounds down.
    constant += (gains - stored / 2**16 / per_unit) @ usual
    floors = np.count_nonzero(stored % 2**16) + np.count_nonzero(np.rint(stored[:states] / 2**16))
    offset = constant * 2.0**shift + (max(2.0**shift - 1, 0) + floors) / 2
    return Row.parse({"gains": [*map(int, stored)], "offset": round(offset), "shift": shift})


def _bases(system: CountSystem) -> Iterator[np.ndarray]:
    """Sections, which are the sparsest; the modal form; Schur's, for repeated poles; its own."""
    A = system.A
    if len(A) > 1:
        balanced, scaling = scipy.linalg.matrix_balance(A, permute=False)
        poles, vectors = np.linalg.eig(balanced)
        modes = np.where(np.imag(poles) < 0, np.imag(vectors), np.real(vectors))
        if np.linalg.cond(modes) < _WORST_CONDITION:
            sections = _sections(system, poles, scaling @ vectors)
            if np.isfinite(sections).all() and _is_a_basis(np.linalg.solve(scaling, sections)):
                yield sections
            yield scaling @ modes
        yield scaling @ scipy.linalg.schur(balanced)[1]
    yield np.eye(len(A))


def _is_a_basis(T: np.ndarray) -> bool:
    return np.linalg.cond(T / np.linalg.norm(T, axis=0)) < _WORST_CONDITION


def _sections(system: CountSystem, poles: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """First- and second-order sections in parallel, each in the observability form of A - I.

    A section's first state is its part of the output that it moves most, and the second is the
    first's free change in a step. So those gains are 1, which after scaling is a shift.
    """
    columns = []
    for pole, vector in zip(poles, vectors.T, strict=True):
        if pole.imag >= 0:
            seen = system.C @ vector
            mode = vector / (seen[np.argmax(np.abs(seen) / system.spans)] or 1.0)
            if pole.imag:
                second = mode.imag / pole.imag
                columns += [mode.real - (pole.real - 1) * second, second]
            else:
                columns.append(mode.real)
    return np.column_stack(columns)


def _summed_response(A: np.ndarray, B: np.ndarray, steps: int) -> np.ndarray:
    """An upper bound on the sum of |A^k B| for k below `steps`."""
    total = np.sum([np.abs(x).sum(axis=0) for x in impulse_response(A, B, _SUMMED_STEPS)], axis=0)
    power = np.linalg.matrix_power(A, _SUMMED_STEPS)
    for _ in range(round(log2(steps / _SUMMED_STEPS))):
        total, power = total + np.abs(power) @ total, power @ power
    return total


def worst_states(system: CountSystem) -> np.ndarray:
    """The largest size of each, for any inputs."""
    A, size = system.A, len(system.A)
    low, _, high = np.vstack([system.bounds, np.ones(3)]).T
    middle, half = (low + high) / 2, (high - low) / 2
    steps = _MARGINAL_STEPS if system.is_marginal else _STABLE_STEPS
    pushes = np.column_stack([system.B * half, system.B @ middle])
    starts = np.column_stack([system.S * half, system.S @ middle])
    # A free response moves by (A - I) A^k x in each step.
    free = np.abs(starts) + _summed_response(A, (A - np.eye(size)) @ starts, steps)
    worst = (_summed_response(A, pushes, steps) + free).sum(axis=1)
    return worst + TOP_COUNT * np.abs(system.G).max(axis=0, initial=0.0).sum(axis=1)


def _scaled(system: CountSystem) -> CountSystem:
    """By powers of two, so that each state's worst case is just within its limit."""
    A, size, worst = system.A, len(system.A), worst_states(system)
    low, _, high = np.vstack([system.bounds, np.ones(3)]).T
    is_integral = np.abs(A - np.eye(size)).max(axis=1, initial=0.0) < _MARGINAL
    others = np.abs(system.C) @ (worst * ~is_integral) + np.abs(system.D) @ np.maximum(-low, high)
    with np.errstate(divide="ignore"):
        enough = (WINDUP_SPANS * system.spans + others)[:, np.newaxis] / np.abs(system.C)
    feeds_others = (np.abs(A - np.diag(A.diagonal())) * worst > 1e-9 * worst[:, None]).any(axis=0)
    worst = np.where(is_integral & ~feeds_others, np.minimum(worst, enough.min(axis=0)), worst)
    scales = 2 ** np.ceil(np.log2(np.maximum(1.01 * worst, 1e-30) / STATE_LIMIT))
    return system.in_basis(np.diag(scales))


def _block(system: CountSystem, allowed: float) -> Linear:
    A, bounds, size = system.A, system.bounds, len(system.A)
    steps = _MARGINAL_STEPS if system.is_marginal else _STABLE_STEPS
    per_span = system.C.T / system.spans
    # How far an error in a state moves an output: if it is made at every step, and if once.
    lasting = _summed_response(A.T, per_span, steps).max(axis=1) + 1e-300
    once = np.abs(per_span).max(axis=1) + 1e-300
    changes = np.hstack([A - np.eye(size), system.B])
    changes[:, :size] *= np.abs(changes[:, :size]) > 1e-12  # so that an integrator is one exactly
    outputs = zip(np.hstack([system.C, system.D]), system.spans, strict=True)
    rows = [row_for(row, bounds, allowed * span) for row, span in outputs]
    keys = {
        "inputs": system.inputs,
        "outputs": dict(zip(system.outputs, rows, strict=False)),
        "changes": [row_for(changes[i], bounds, allowed / lasting[i]) for i in range(size)],
        "starts": [row_for(system.S[i], bounds, allowed / once[i]) for i in range(size)],
    }
    if not system.stages:
        return Linear.parse(keys)
    keys |= {"stages": system.stages, "innovations": rows[len(system.outputs) :]}
    return ScheduledLinear.parse(keys | {"staged": [*_staged(system.G, allowed / once)]})


def _staged(G: np.ndarray, allowed_errors: np.ndarray) -> Iterator[StagedGain]:
    """Without those that could change their state by no more than is allowed."""
    for (state, innovation), largest in np.ndenumerate(np.abs(G).max(axis=0)):
        if TOP_COUNT * largest > max(allowed_errors[state], 1.0):
            shift = min(floor(log2(TOP_COUNT / largest)), 30)
            gains = np.rint(G[:, state, innovation] * 2.0**shift).astype(int).tolist()
            yield StagedGain(state=state, innovation=innovation, gains=gains, shift=shift)
