"""Polynomials, where latency matters too little to write out Estrin's scheme."""

from ..bits import fma
from ..kernel import kernel


@kernel
def polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Second-order Horner: two independent chains in x^2. The highest power comes first."""
    square = x * x
    even, odd = 0.0, 0.0
    for coefficient in coefficients:
        even, odd = fma(odd, square, coefficient), even
    return fma(odd, x, even)
