"""Array annotations that carry their Numba type, for kernels' arguments and structs' fields."""

from typing import Annotated

import numpy as np
from numba.core.types import float64, int16, int64, uint8, uint64
from numpy.typing import NDArray

Index = Annotated[np.uint64, uint64]
Bytes = Annotated[NDArray[np.uint8], uint8[::1]]
Shorts = Annotated[NDArray[np.int16], int16[::1]]
Ints = Annotated[NDArray[np.int64], int64[::1]]
Floats = Annotated[NDArray[np.float64], float64[::1]]
IntTable = Annotated[NDArray[np.int64], int64[:, ::1]]
FloatTable = Annotated[NDArray[np.float64], float64[:, ::1]]
