"""The independent blocks of a filter: connected components of its matrices' non-zero entries."""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy


class CoupledError(Exception):
    """A filter is not made of independent targets. The message says why."""


def partition(
    matrices: Mapping[str, np.ndarray], rows: Mapping[str, np.ndarray], names: Sequence[str]
) -> list[np.ndarray]:
    """For each sensor, by its rows of C: the states that are tied to those it measures.

    States that are tied to no sensor go with one that measures nothing, or else with their
    neighbours. Raises CoupledError.
    """
    ties = np.any([*matrices.values()], axis=0)
    _, groups = scipy.sparse.csgraph.connected_components(ties, directed=False)
    sensors, owners = [*rows], np.full(len(names), -1)
    for index, C in enumerate(rows.values()):
        is_tied = np.isin(groups, groups[C.any(axis=0)])
        if (other := owners[is_tied].max(initial=-1)) >= 0:
            where = _tie(matrices, owners == other, rows[sensors[other]], C, names)
            raise CoupledError(f"{sensors[other]} and {sensors[index]} share states{where}")
        owners[is_tied] = index
    blind = [index for index in range(len(sensors)) if index not in owners]
    for state in range(len(names)):
        if owners[state] < 0:
            neighbour = owners[state - 1] if state else owners[owners.argmax()]
            owners[groups == groups[state]] = blind.pop(0) if blind else neighbour
    if blind:
        raise CoupledError(f"{sensors[blind[0]]} measures nothing")
    return [np.flatnonzero(owners == index) for index in range(len(sensors))]


def _tie(
    matrices: Mapping[str, np.ndarray],
    is_shared: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    names: Sequence[str],
) -> str:
    """Where to look: a state that both measure, or the shared entry furthest from the diagonal."""
    if (both := first.any(axis=0) & second.any(axis=0)).any():
        return f": both measure {names[int(both.argmax())]}"
    _, key, row, column = max(
        (abs(row - column), key, row, column)
        for key, matrix in matrices.items()
        for row, column in np.argwhere(matrix * is_shared)
    )
    return f", as where {key} ties {names[row]} to {names[column]}"
