"""A user's own state-space controller, as a policy."""

from collections.abc import Mapping
from math import isclose
from typing import Any

import numpy as np
import scipy

from ..interface import Interface
from ..policy import Policy
from ..policy.blocks import MAX_STATES
from ..support import InputError, unknown
from .linear_controller import TOLERANCE, LinearController, require_interface


def state_space(
    interface: Interface,
    A: Any,
    B: Any = None,
    C: Any = None,
    D: Any = None,
    E: Any = None,
    *,
    trim: Mapping[str, float] | None = None,
    tolerance: float = TOLERANCE,
) -> Policy:
    """u = C x + D y, then x = A x + B y + E u, from x = 0.

    y is the signals, then the references, in the task's units. E takes the commands really sent,
    after saturation, as an observer should. y and u are deviations from `trim`, which is by name.
    A reference has its signal's trim, unless it is given one.

    In place of the matrices, `A` may be a python-control or SciPy system. A continuous one is
    discretised by Tustin's method. One with an input for each reference acts on reference - signal.

    The policy stays within `tolerance` of each command's span of those equations, or else this
    raises InputError with the reason.
    """
    require_interface(interface)
    names, commands = [signal.name for signal in interface.observed], interface.command_names
    if B is None and C is None and D is None:
        A, B, C, D = _matrices_of(interface, A)
    A = _numbers("A", A)
    size = len(np.atleast_1d(A)) * bool(A.size)
    if size > MAX_STATES:
        raise InputError(f"A has {size} states, and the limit is {MAX_STATES}")
    inputs, outputs = f"each of {', '.join(names)}", f"each of {', '.join(commands)}"
    A = _matrix("A", A, (size, "each state"), (size, "each state"))
    B = _matrix("B", B, (size, "each state"), (len(names), inputs))
    C = _matrix("C", C, (len(commands), outputs), (size, "each state"))
    D = _matrix("D", D, (len(commands), outputs), (len(names), inputs))
    S = np.zeros_like(B)
    if E is not None:
        # The state that is kept lacks the last command's part, which was not known yet.
        E = _matrix("E", E, (size, "each state"), (len(commands), outputs))
        B, D, S = np.hstack([B, A @ E]), np.hstack([D, C @ E]), np.hstack([S, -E])
    trims = {}
    for name, value in (trim or {}).items():
        if name not in (*names, *commands):
            raise InputError(f"trim: {unknown('signal or command', name, [*names, *commands])}")
        one = 1, "its value"
        trims[name] = _matrix(f"the trim of {name}", value, one, one).item()
    for reference in interface.references:
        trims.setdefault(reference.name, trims.get(reference.of, 0.0))
    return LinearController(interface, A, B, C, D, S, trims).policy(tolerance)


def _numbers(name: str, given: Any) -> np.ndarray:
    try:
        matrix = np.array(given).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} should be real numbers, in rows of one length") from None
    if not (np.abs(matrix) < 1e30).all():
        raise InputError(f"{name} holds a number that is not finite, or beyond 1e30")
    return matrix


def _matrix(name: str, given: Any, rows: tuple[int, str], columns: tuple[int, str]) -> np.ndarray:
    """A plain list will do for one row or one column, and 0 for all zeros."""
    matrix, shape = _numbers(name, given), (rows[0], columns[0])
    if (matrix.ndim == 0 and matrix == 0) or matrix.size == 0 == np.prod(shape):
        return np.zeros(shape)
    if matrix.shape == shape or (matrix.ndim < 2 and 1 in shape and matrix.size == max(shape)):
        return matrix.reshape(shape)
    found = " by ".join(map(str, np.atleast_2d(matrix).shape))
    raise InputError(
        f"{name} is {found}, but must be {shape[0]} by {shape[1]}: a row for {rows[1]}, and a "
        f"column for {columns[1]}"
    )


def _matrices_of(interface: Interface, system: Any) -> tuple[np.ndarray, ...]:
    if not hasattr(system, "to_ss"):
        raise InputError("give A, B, C and D, or a python-control or SciPy system")
    try:
        system = system.to_ss()
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"the system has no state-space form: {error}") from None
    A, B, C, D = (np.asarray(matrix, float) for matrix in (system.A, system.B, system.C, system.D))
    period_s = interface.period_s
    if not system.dt and A.size:
        sampled: Any = scipy.signal.cont2discrete((A, B, C, D), period_s, method="bilinear")
        A, B, C, D = sampled[:4]
    elif system.dt and system.dt is not True and not isclose(system.dt, period_s, rel_tol=1e-6):
        raise InputError(f"the system's period is {system.dt:g} s, but the task's {period_s:g} s")
    inputs = len(interface.references), len(interface.observed)
    if len(D) != len(interface.commands) or D.shape[1] not in inputs:
        differences = ", ".join(f"{item.name} - {item.of}" for item in interface.references)
        raise InputError(
            f"the system has {D.shape[1]} input(s) and {len(D)} output(s), but needs an output for "
            f"each of {', '.join(interface.command_names)}, and an input for each of "
            f"{', '.join(item.name for item in interface.observed)}"
            + f", or else for each of {differences}"
            * bool(differences)
        )
    if D.shape[1] == len(interface.references):
        picks = np.eye(len(interface.observed))
        errors = np.array(
            [
                picks[interface.index(r.name)] - picks[interface.index(r.of)]
                for r in interface.references
            ]
        )
        B, D = B @ errors, D @ errors
    return A, B, C, D
