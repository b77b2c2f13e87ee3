"""Choosing how closely a baseline's integers must follow its equations."""

from collections.abc import Callable
from contextlib import suppress

from ...controller import InputError, Policy

# Of a command's span. High gains on a coarse signal cannot meet the first, and need not.
_TOLERANCES = (0.002, 0.006, 0.02, 0.06, 0.2, 1.0, 10.0, 1e3)


def closest_policy(policy_within: Callable[[float], Policy]) -> Policy:
    """With the tightest tolerance that can be met. Raises InputError."""
    for tolerance in _TOLERANCES[:-1]:
        with suppress(InputError):
            return policy_within(tolerance)
    return policy_within(_TOLERANCES[-1])
