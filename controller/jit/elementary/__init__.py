"""Branch-free float64 forms of `math`'s functions, for kernels that run in vector lanes.

Special values and signs of zero are C99's, invalid input gives NaN, and nothing raises. Only sin,
cos and tan beyond 1e12, and fmod of a quotient beyond 2**53, call the library.

Each tuple of coefficients is a minimax (Remez) fit, highest power first. The error beside it is
that of the whole function, with the coefficients rounded to float64.
"""

from .algebraic import cbrt, fmod, hypot
from .error_function import erf
from .exponential import exp, exp2, expm1
from .hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from .inverse_trigonometric import acos, asin, atan, atan2
from .logarithmic import log, log1p, log2, log10
from .power import pow
from .trigonometric import cos, sin, sine_and_cosine, tan

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "erf",
    "exp",
    "exp2",
    "expm1",
    "fmod",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "pow",
    "sin",
    "sine_and_cosine",
    "sinh",
    "tan",
    "tanh",
]
