"""Offset-free tracking: which constant disturbances can be estimated, and where to rest.

After Muske and Badgwell (2002). Signals and commands are scaled to about 1.
"""

from collections.abc import Sequence

import numpy as np

_ROUNDING = 1e-8  # of a model from finite differences
_NEGLIGIBLE = 1e-3  # a static gain, from a full command to a signal's span


def observable_basis(A: np.ndarray, C: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the states which ever show in a signal."""
    basis, newest = np.zeros((0, len(A))), C / np.linalg.norm(C, axis=1, keepdims=True)
    while len(newest) and len(basis) < len(A):
        for _ in range(2):  # once is not orthogonal enough
            newest = newest - newest @ basis.T @ basis
        _, sizes, directions = np.linalg.svd(newest, full_matrices=False)
        basis = np.vstack([basis, directions[sizes > _ROUNDING]])
        newest = directions[sizes > _ROUNDING] @ A
    return basis.T if len(basis) < len(A) else np.eye(len(A))


def distinguishable(
    A: np.ndarray, B: np.ndarray, C: np.ndarray, wanted: Sequence[Sequence[int]]
) -> list[int]:
    """Those of the wanted disturbances that no rest state, and no earlier one, can pass for.

    Each is an index into the signals, for an offset, and then into the commands, for a load. The
    groups are taken in turn, and in each the most distinct one first.
    """
    seen = _seen(C, B.shape[1]) @ _null_space(np.hstack([A - np.eye(len(A)), B]))
    kept: list[int] = []
    for group in wanted:
        for _ in group:
            basis, signatures = np.linalg.qr(seen)[0], np.eye(len(seen))[:, group]
            distances = np.linalg.norm(signatures - basis @ basis.T @ signatures, axis=0)
            if distances.max() > _NEGLIGIBLE:
                kept.append(group[distances.round(6).argmax()])
                seen = np.column_stack([seen, np.eye(len(seen))[kept[-1]]])
    return kept


def targets(
    A: np.ndarray, B: np.ndarray, C: np.ndarray, errors: np.ndarray, prices: np.ndarray
) -> np.ndarray:
    """The (x, u) to rest at, from (x, the offsets, the loads, the set points).

    `errors` has rows over (the signals, u, the set points). First of all they are as small as can
    be, and then u'(prices)u. What no command can change of x stays as it is.
    """
    (size, count), outputs = B.shape, len(C)
    known = size + errors.shape[1]
    x, offsets, loads, set_points = np.split(np.eye(known), np.cumsum([size, outputs, count]))
    moves = np.hstack([A - np.eye(size), B])
    conserved = _null_space(moves.T).T
    equations = np.vstack([moves, np.pad(conserved, ((0, 0), (0, count)))])
    rest = _inverse(equations, _ROUNDING) @ np.vstack([-B @ loads, conserved @ x])

    seen, free = _seen(C, count), _null_space(equations)
    free = free @ np.linalg.inv(np.linalg.qr(seen @ free, "r"))
    near_trim = _NEGLIGIBLE * np.linalg.norm(prices) ** 0.5 * np.eye(outputs, errors.shape[1])
    priced = np.pad(np.linalg.cholesky(prices).T, ((0, 0), (outputs, len(set_points))))
    for rows in (errors, np.vstack([priced, near_trim])):
        now = np.vstack([seen @ rest + np.vstack([offsets, 0 * loads]), set_points])
        slopes = rows[:, : len(seen)] @ seen @ free
        least = _NEGLIGIBLE * np.linalg.norm(rows, axis=1).min() * (rows is errors)
        rest = rest - free @ _inverse(slopes, least) @ rows @ now
        free = free @ _null_space(slopes, least)
    return rest


def rest_states(A: np.ndarray, B: np.ndarray, C: np.ndarray) -> np.ndarray:
    """Columns that span the states which some command holds still, each of a size of about 1."""
    rests = _null_space(np.hstack([A - np.eye(len(A)), B]))
    states = (rests @ np.linalg.inv(np.linalg.qr(_seen(C, B.shape[1]) @ rests, "r")))[: len(A)]
    _, sizes, directions = np.linalg.svd(C @ states, full_matrices=False)
    return states @ directions[sizes > _NEGLIGIBLE].T


def holding_commands(A: np.ndarray, B: np.ndarray, C: np.ndarray) -> np.ndarray:
    """From the signals to the commands that hold the nearest rest state, without a load."""
    rests = _seen(C, B.shape[1]) @ _null_space(np.hstack([A - np.eye(len(A)), B]))
    signals, commands = np.vsplit(np.linalg.qr(rests)[0], [len(C)])
    holding = commands @ _inverse(signals, _NEGLIGIBLE)
    return holding * (np.abs(holding) > _NEGLIGIBLE)


def _seen(C: np.ndarray, commands: int) -> np.ndarray:
    """From (x, u) to (y, u)."""
    corner = np.zeros((len(C), commands))
    return np.block([[C, corner], [np.zeros((commands, C.shape[1])), np.eye(commands)]])


def _null_space(matrix: np.ndarray, least: float = _ROUNDING) -> np.ndarray:
    _, sizes, directions = np.linalg.svd(matrix)
    return directions[np.count_nonzero(sizes > least) :].T


def _inverse(matrix: np.ndarray, least: float) -> np.ndarray:
    """The pseudo-inverse, without the singular values up to `least`."""
    left, sizes, right = np.linalg.svd(matrix, full_matrices=False)
    return (right[sizes > least].T / sizes[sizes > least]) @ left.T[sizes > least]
