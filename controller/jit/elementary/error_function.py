"""The error function."""

import math

from ..bits import fma
from ..kernel import kernel
from .exponential import exp
from .polynomial import polynomial

# erf x = x + x P(x^2) for |x| <= 1, to a relative 2.8e-17.
_ERF = (
    -7.779449587825871e-10,
    1.3710969713754624e-08,
    -1.6206311144941542e-07,
    1.6447131209219374e-06,
    -1.4924712270802138e-05,
    0.00012055293575169437,
    -0.0008548325929252699,
    0.0052239776061170935,
    -0.026866170643111285,
    0.11283791670944184,
    -0.3761263890318352,
    0.12837916709551256,
)
# ln erfc x = P(x - 1) for x in [1, 6], weighted by max(erfc x, 1e-15): erf x to 1.5e-17.
_LOG_ERFC = (
    -4.864713053948206e-12,
    1.1932012010206034e-10,
    -1.3190552330507656e-09,
    8.518541821566253e-09,
    -3.339053489068675e-08,
    5.8010024494689974e-08,
    2.0481439515586396e-07,
    -2.1319427885121056e-06,
    9.671379915176693e-06,
    -2.7198975234200893e-05,
    2.6296328785226655e-05,
    0.0002373164337693594,
    -0.0019779012154477337,
    0.010033825179046224,
    -0.041561098025071304,
    -0.8431072563594132,
    -2.6389675142347757,
    -1.8496055099332482,
)


@kernel
def erf(x: float) -> float:
    """A polynomial below 1, and from there 1 - erfc, which rounds to 1 before 6."""
    a = min(abs(x), 6.0)
    near = fma(a, polynomial(a * a, _ERF), a)
    far = 1.0 - exp(polynomial(a - 1.0, _LOG_ERFC))
    return math.copysign(near if a < 1.0 else far, x)
