"""What a user's compiled function finds in `math` and NumPy, beyond Numba's own."""

import math
from types import ModuleType

import numba
import numpy as np
from numba.extending import overload

from ....controller.jit import sine_and_cosine

# Numba wants each overload to have its lambda's very signature.
# ruff: noqa: ANN001, ANN202


@overload(np.clip)
def _clip_a_number(a, a_min, a_max):
    """Numba's own takes only arrays, but this is how most people write a saturation."""
    if all(isinstance(kind, numba.types.Number) for kind in (a, a_min, a_max)):
        return lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max)
    return None


def sin(angle: float) -> float:
    return math.sin(angle)


def cos(angle: float) -> float:
    return math.cos(angle)


overload(sin, {"forceinline": True})(lambda angle: lambda angle: sine_and_cosine(1.0 * angle)[0])
overload(cos, {"forceinline": True})(lambda angle: lambda angle: sine_and_cosine(1.0 * angle)[1])
_quick_math = ModuleType("math")
vars(_quick_math).update(vars(math), sin=sin, cos=cos)


def quickened(item: object) -> object:
    """A global of the user's, with the built-in plants' sine and cosine in place of libm's."""
    swaps = ((math, _quick_math), (math.sin, sin), (math.cos, cos))
    return next((quick for usual, quick in swaps if item is usual), item)
