"""Finding errors that grow without bound however often a filter measures.

They lie in the unobservable subspace of (A, C). Each test for zero compares a number with the terms
that it is the sum of, so the states' units do not matter.
"""

from collections.abc import Sequence

import numpy as np

from .....controller import InputError
from .description import Description, Sensor

_CANCELLED = 1e-10  # of a sum's terms
_DOUBLINGS = 20  # a million steps
_LARGEST = 1e50


def check_observable(given: Description, sensors: Sequence[Sensor]) -> None:
    """Raises InputError if no schedule of these sensors can be learned."""
    transition, size = np.array(given.A), len(given.A)
    seen, pivots = _observable_rows(transition, np.vstack([sensor.C for sensor in sensors]))
    free = [state for state in range(size) if state not in pivots]
    if not free:
        return
    unseen = np.eye(size)[:, free]
    unseen[pivots] = -seen[:, free]
    powers = [np.linalg.matrix_power(transition, power) for power in range(size)]
    noise = sum(power @ np.array(given.W) @ power.T for power in powers)
    noise, start = given.W_scale * np.array(noise), given.P0_scale * np.array(given.P0)
    parts = [_knowing(seen, covariance)[np.ix_(free, free)] for covariance in (noise, start)]
    growth = _growth(_product(transition, unseen)[free], *parts)

    def grows(weight: np.ndarray) -> bool:
        weight = _product(_product(unseen.T, weight), unseen)
        return any((weight * late).sum() > (weight * early).sum() > 0 for early, late in growth)

    weight = sum(np.array(matrix) for matrix in (given.L, given.final_weight) if matrix)
    weighed = np.flatnonzero(np.diagonal(weight))
    lost = [state for state in weighed if grows(np.diag(np.eye(size)[state]))]
    if given.has_end:  # the error is then finite, and readings of what drives it may lessen it
        spread = sum(power @ (noise + start) @ power.T for power in powers)
        lost = [state for state in lost if not _product(seen, np.array(spread))[:, state].any()]
    names = ", ".join(given.state_names[state] for state in lost)
    if lost and grows(np.array(weight)):
        raise InputError(
            f"no sensor can observe {names}, so the error grows without bound under any schedule; "
            "check A and each C, add a sensor, or take it out of the cost"
        )
    if lost and len(lost) == len(weighed) and not (given.whole_covariance or given.has_end):
        raise InputError(
            f"a mixture of {names} that no sensor sees grows without bound, so their variances "
            "cannot tell when to measure; add whole_covariance = true to [plant]"
        )


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """With zero wherever the terms cancel."""
    product = left @ right
    return np.where(np.abs(product) > _CANCELLED * (np.abs(left) @ np.abs(right)), product, 0.0)


def _observable_rows(transition: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The span of C, C A, C A^2, ... in reduced row echelon form, and its pivots' columns."""
    basis, pivots, waiting = np.empty((0, len(transition))), [], [*rows]
    while waiting:
        row = waiting.pop()
        row = _product(np.append(1, -row[pivots]), np.vstack([row, basis]))
        if row.any():
            pivots.append(pivot := int(np.abs(row).argmax()))
            row /= row[pivot]
            steps = np.column_stack([np.eye(len(basis)), -basis[:, pivot]])
            basis = np.vstack([_product(steps, np.vstack([basis, row])), row])
            waiting.append(_product(row, transition))
    return basis, pivots


def _knowing(rows: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """What perfect readings of these rows leave of it."""
    for row in rows:
        cross = _product(covariance, row)
        if (variance := _product(cross, row)) > 0:
            rest = covariance - np.outer(cross, cross / variance)
            covariance = np.where(np.abs(rest) > _CANCELLED * np.abs(covariance), rest, 0.0)
    return covariance


def _growth(
    transition: np.ndarray, noise: np.ndarray, start: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For the noise and for the start: what it adds to the covariance in a long time, with a
    margin, and in twice that time. The start's is a mean, since it may oscillate."""
    sums = earlier = np.array([noise, start])
    for _ in range(_DOUBLINGS):
        earlier, sums = sums, sums + transition @ sums @ transition.T
        transition = transition @ transition
        if np.abs(transition).max() > _LARGEST:
            break
    return [(1.5 * earlier[0], sums[0]), (1.5 * earlier[1], sums[1] / 2)]
