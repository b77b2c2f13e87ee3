"""Three-vectors as tuples, which kernels keep in registers."""

import math

from .....controller.jit import Floats, kernel

Vector = tuple[float, float, float]


@kernel
def vector_at(values: Floats, first: int) -> Vector:
    return values[first], values[first + 1], values[first + 2]


@kernel
def store(vector: Vector, values: Floats, first: int) -> None:
    values[first], values[first + 1], values[first + 2] = vector


@kernel
def scaled(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@kernel
def plus(a: Vector, factor: float, b: Vector) -> Vector:
    """a + factor * b"""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def length(a: Vector) -> float:
    return math.sqrt(dot(a, a))
