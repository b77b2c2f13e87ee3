"""What a user's function finds in NumPy when Numba compiles it, beyond Numba's own."""

import numba
import numpy as np
from numba.extending import overload


@overload(np.clip)
def clip_a_number(a, a_min, a_max):  # noqa: ANN001, ANN201 (Numba wants the lambda's very signature)
    """Numba's own takes only arrays, but this is how most people write a saturation."""
    if all(isinstance(kind, numba.types.Number) for kind in (a, a_min, a_max)):
        return lambda a, a_min, a_max: np.minimum(np.maximum(a, a_min), a_max)
    return None
